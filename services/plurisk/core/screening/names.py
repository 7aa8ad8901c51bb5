"""What a column's name hints at. Each pattern is matched against the whole of its `name_words`."""

import re

_PERSON = "patient(en)?|paciente|paziente|pat|pt|subject|subj|usubj|participant|person|member|study"
_EPISODE = "record|case|stay|icustay|admission|hadm|encounter|episode|visit|sample|specimen|row|unique"
_NUMBER = "number|nummer|numero|num|no|nr|nbr"
# Names are matched as lower-case words with single spaces between them.
NAMES_A_PATIENT = re.compile(
    rf"id|pid|mrn|ssn|subject|participant|patient|id ?({_PERSON})|(.* )?mrn"
    rf"|(.* )?({_PERSON}) ?(id|identifier|key|code|{_NUMBER})|(.* )?(record|nhs) ?(id|{_NUMBER})"
)
NAMES_A_ROW = re.compile(
    rf"(.* )?(id|identifier|uid|uuid|guid|seqn|accession)( \d+)?|id .*|(.* )?({_EPISODE}) ?(id|key|{_NUMBER})"
    r"|row ?names?|unnamed \d+"
)
NAMES_AN_EPISODE = re.compile(
    rf"(.* )?\w*(({_EPISODE}|enc|account|acct) ?(id|key|{_NUMBER})|csn|fall ?(nummer|nr|id))( id)?"
    r"|rand ?id|ipp|nip"
)
MAY_NAME_A_ROW = re.compile(rf"(.* )?({_NUMBER}|{_EPISODE}|code|key|index|serial|seq|ref)( .*)?")
_CODED = (
    "race|ethnicity|ethnic|ethnic group|marital|marital status|religion|occupation|language|nationality"
    "|inst|institution|site|cent(er|re)|hospital|hosp|clinic|ward|department|dept|practice|provider|surgeon"
    "|region|country|county|district|province|zip|zipcode|postcode|phone|telephone|insurance|payer"
    "|code|id|type|subtype|histology|genotype|diagnosis|icd ?(9|10)?|drg|blood ?group|icutype|celltype"
    "|provnum|birthplace|rasse|raza|ethnie|klinik|zentrum|centro|krankenhaus|hopital|typ|tipo|diagnose"
)
NAMES_A_CODE = re.compile(rf"(.* )?({_CODED})( ?(no|nr|num|number|cat|category))?")
NAMES_AN_AMOUNT = re.compile(
    r".*(\b(n|count|number of|no of|age|years?|months?|weeks?|days?|hours?|time|los|stay|distance|size"
    r"|at|to|in|on|per|since|from)\b|^(num|no|nr|lv|lvid) |\blv id).*"
)
_UNIT = "(day|week|month|year|yr)s?"
_ENDPOINT = "event|death|died|relapse|recurrence|progression|failure|censor(ing)?|last .*|outcome"
NAMES_FOLLOW_UP = re.compile(
    rf"(.* )?(follow ?up|fu|fup|surv|survival|os|pfs|dfs|rfs|efs|tte|obs|observation) ?(time|length|{_UNIT})"
    rf"|follow ?up|survival|tte|(.* )?(time|length|duration|{_UNIT}) (of )?(follow ?up|followed|survived)"
    rf"|(.* )?(time|{_UNIT}) ?(to|2|until) ?({_ENDPOINT})|(event|death|censor) ?time|person (time|{_UNIT})"
)
MAY_NAME_FOLLOW_UP = re.compile(rf"([a-z]{{1,3}} ?)?time|(time )?(in )?{_UNIT}|t|duration|aval|stop")
# ADaM's CNSR is 1 for censored. In R's and textbooks' tables, `cens` and `censor` are often 1 for the event.
MAY_SAY_CENSORED = re.compile(
    r"(.* )?[a-z]{0,3}(cnsr|cens|censor|censored|censoring|censorship|zensiert|censure|censurado)( .*)?"
)
NAMES_A_SURVIVOR = re.compile(r"(is |still )?(alive|living|survived|survivor)( .*)?")
NAMES_A_VISIT = re.compile(r".*(day|date|time|month|year|week|visit|period|exam|wave).*")
NAMES_A_MOMENT = re.compile(r".*(minute|hour|day|time|offset|moment).*|t|hr|hrs|iculos")
NAMES_A_START = re.compile(r".*(start|begin|entry|enter|from).*|(t|time) ?[01]")

NAMES_AN_ENTRY = re.compile(
    r"(.* )?(t?start|begin|entry|enter|entered|enrol\w*|trunc\w*)(time|age|date)?( .*)?|(t|time) ?0"
)

_WEIGHT = "(w|wts?|wgts?|wght|weights?|gewicht)"
# Surveys spell theirs as NHANES, BRFSS, NHIS, IPUMS and HCUP do.
NAMES_A_SAMPLING_WEIGHT = re.compile(
    r"(.* )?(sampling|sample|samp|smp|survey|svy|design|pop|population|post ?strat\w*|analysis|analytic"
    rf"|replicate|probability|prob|ip|ipw|iptw|frequency|freq|cohort|cc|barlow) ?{_WEIGHT}( ?\d+| .*)?"
    rf"|{_WEIGHT} (sampling|survey|svy|design|ipw|iptw)|weights|(.* )?(s?ipt?w|ipsw)|p ?weight"
    r"|wt(mec|int|saf)(\d ?yr|prp)|llcpwt|finalwt|wtfa( .*)?|(per|person|disc|trend)(wt|weight|wgt)"
)
MAY_NAME_A_WEIGHT = re.compile(rf"(.* )?{_WEIGHT}( .*)?|[a-z]{{1,6}}(wt|wgt|weight)\d*|[ps]w")
NAMES_A_SUBCOHORT = re.compile(r"(.* )?(in ?)?sub ?co(h|hort|horte)?( .*)?")
NAMES_CASES = re.compile(r"(is )?cases?( status)?|(.* )?(case ?(control|ctrl|con|cont)|caco|cc)( status)?")
NAMES_A_MATCHED_SET = re.compile(r"(.* )?(set|stratum|strata|pair|match|matched|matching|matchid)( .*)?")

NAMES_A_DATE = re.compile(r".*(date|datum)( .*)?|(.* )?(dob|dt|admitted|discharged|born|fecha)( .*)?")
SAYS_NO = re.compile(r"(0 ?)?(no|n|false|none|never|non|nein|nie|nunca|absent)( .*)?|non\w+|0")
NAMES_AN_AGE = re.compile(r"(.* )?(age|âge|alter|edad)( .*)?")
NAMES_THE_UNCHANGEABLE = re.compile(
    r"(.* )?(age|âge|alter|edad|sex|sexo|gender|geschlecht|male|female|race|ethnic\w*|height|birth\w*|born"
    r"|fam ?hist\w*|family|hist|history|hx|prev|prior|previous|genotype|apoe\w*)( .*)?"
)
NAMES_A_CODE_LIST = re.compile(r"(.* )?(icd|cpt|snomed|drg|loinc|fips)\d*( .*)?")


def name_words(name: str) -> str:
    """`PatientID` and `patient_id` are both `patient id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("#", " no ")
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
