import { answer, api, at, type Schemas } from "../api/client";
import { fetchReport } from "../api/results";
import { SelectField, TextField } from "../components/Fields";
import { Form, watch } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { More } from "../components/More";
import { Some } from "../components/Some";
import { faultOf, typedNumber } from "../format";
import { useDraft } from "../hooks/useDraft";
import { useLoad } from "../hooks/useLoad";
import { FollowUpPage } from "../library/FollowUpPage";
import { Figure } from "../report/Figure";

type Feature = Schemas["ModelFeature"];
type Draft = Pick<Schemas["Expectation"], "feature" | "shape"> & { start?: string; end?: string };

const SHAPES = [
  ["unused", "It shouldn’t matter"],
  ["increasing", "More never lowers the prediction"],
  ["decreasing", "More never raises the prediction"],
  ["u_shaped", "It falls, and then only rises"],
  ["flat", "It is level over a range"],
] as const;

const WORDS = {
  reviews: {
    title: "Review",
    lead: "Say what you know of any of these features. plurisk then shows which of the study’s models go against it, and where.",
    button: "Review the models",
  },
  revisions: {
    title: "Revision",
    lead: "Say what you expect. plurisk makes a new study whose models keep to it for every patient, and says what that costs.",
    button: "Revise the study",
  },
};

async function fetchStudy(id: string) {
  const study = await answer(api.GET("/v1/studies/{id}", at(id)));
  const { features } = await answer(api.GET("/v1/models/{id}/features", at(study.consensus_model_id)));
  return { ...study, features: features.sort((a, b) => Number(b.leading) - Number(a.leading)) };
}

/** Stating expectations, to judge a study by them or to hold it to them. `doubted` is a feature to start with. */
export function NewReview({
  id,
  route,
  doubted,
}: {
  id: string;
  route: keyof typeof WORDS;
  doubted?: string | null;
}) {
  const [{ drafts }, change] = useDraft({ drafts: [] as Draft[] });
  const read = drafts.map((one) => ({
    ...one,
    start: typedNumber(one.start ?? ""),
    end: typedNumber(one.end ?? ""),
  }));
  const ready = read.length > 0 && !read.some(({ start, end }) => faultOf(start) ?? faultOf(end));
  const fields = (feature: Feature) => (
    <Expected
      key={feature.name}
      feature={feature}
      at={`/expectations/${drafts.findIndex((one) => one.feature === feature.name)}`}
      draft={drafts.find((one) => one.feature === feature.name)}
      onChange={(own) =>
        change({ drafts: [...drafts.filter((one) => one.feature !== feature.name), ...(own ? [own] : [])] })
      }
    />
  );
  return (
    <FollowUpPage {...WORDS[route]} fetch={() => fetchStudy(id)}>
      {({ features }, name) => {
        const first = features.find((one) => one.name === doubted);
        const others = (
          <Some of={features.filter((one) => one !== first)} first={24}>
            {(shown) => <div class="fields wide">{shown.map(fields)}</div>}
          </Some>
        );
        return (
          <Form
            amends
            button={WORDS[route].button}
            ready={ready}
            onSubmit={async (amended) => {
              const body = amended({ name, expectations: read as Schemas["Expectation"][] });
              watch(await answer(api.POST(`/v1/studies/{id}/${route}`, { ...at(id), body })));
            }}
          >
            {first ? (
              <>
                <Curve studyId={id} feature={first.name} />
                {fields(first)}
                <More title="Other features" used={drafts.some((one) => one.feature !== doubted)}>
                  {others}
                </More>
              </>
            ) : (
              others
            )}
          </Form>
        );
      }}
    </FollowUpPage>
  );
}

function Curve({ studyId, feature }: { studyId: string; feature: string }) {
  const load = useLoad(async () => {
    const { sections, theme } = await fetchReport(studyId);
    const figures = sections.flatMap(({ blocks }) => blocks.filter((one) => "views" in one));
    const curves = figures.find(({ choice }) => choice === "Feature");
    const views = curves?.views.filter(({ label }) => label === feature) ?? [];
    return views.length
      ? { theme, figure: { ...curves!, title: "The curve as it is", caption: "", first: 0, views } }
      : null;
  });
  return (
    <Loaded of={load}>
      {(found) =>
        found && (
          <div class="conditions">
            <Figure {...found} />
          </div>
        )
      }
    </Loaded>
  );
}

function Expected(props: { feature: Feature; at: string; draft?: Draft; onChange: (draft?: Draft) => void }) {
  const {
    feature: { name, title, levels, unit },
    draft,
    onChange,
  } = props;
  const end = (key: "start" | "end", label: string) => (
    <TextField
      label={label}
      numeric
      signed
      unit={unit}
      value={draft![key] ?? ""}
      fault={faultOf(typedNumber(draft![key] ?? ""))}
      onChange={(text) => onChange({ ...draft!, [key]: text })}
    />
  );
  return (
    <div>
      <SelectField
        label={title ?? name}
        none="No opinion"
        at={props.at}
        value={draft?.shape ?? ""}
        options={levels ? SHAPES.slice(0, 1) : SHAPES}
        onChange={(shape) =>
          onChange(shape ? { ...(shape !== "unused" && draft), feature: name, shape } : undefined)
        }
      />
      {draft && draft.shape !== "unused" && (
        <div class="wording" role="group" aria-label={`Where that holds for ${title ?? name}`}>
          {end("start", "Only from (optional)")}
          {end("end", "Only up to (optional)")}
        </div>
      )}
    </div>
  );
}
