/** Which screen each address shows. */
import type { ComponentChild } from "preact";
import { Page } from "./components/Page";
import type { Tab } from "./components/Shell";
import type { Address } from "./router";
import { Batch } from "./screens/Batch";
import { CheckModel } from "./screens/CheckModel";
import { ChoosePredictor } from "./screens/ChoosePredictor";
import { Cohort } from "./screens/Cohort";
import { Cohorts } from "./screens/Cohorts";
import { Job } from "./screens/Job";
import { Jobs } from "./screens/Jobs";
import { Library } from "./screens/Library";
import { Model } from "./screens/Model";
import { Monitor } from "./screens/Monitor";
import { NewAlternatives } from "./screens/NewAlternatives";
import { NewExtraction } from "./screens/NewExtraction";
import { NewRecalibration } from "./screens/NewRecalibration";
import { NewReview } from "./screens/NewReview";
import { NewSecondCohort } from "./screens/NewSecondCohort";
import { NewStudy } from "./screens/NewStudy";
import { NewValidation } from "./screens/NewValidation";
import { OwnModels } from "./screens/OwnModels";
import { Patient } from "./screens/Patient";
import { Result } from "./screens/Result";
import { Review } from "./screens/Review";
import { Studies } from "./screens/Studies";
import { Study } from "./screens/Study";

type Route = [pattern: string, tab: Tab, screen: (id: string, query: URLSearchParams) => ComponentChild];

const READING: Route[] = [
  ["/cohorts", "cohorts", () => <Cohorts />],
  ["/cohorts/(ds)", "cohorts", (id) => <Cohort id={id} />],
  ["/studies", "studies", () => <Studies />],
  ["/studies/(stu)", "studies", (id) => <Study id={id} />],
  ["/reviews/(rev)", "studies", (id) => <Review id={id} />],
  ["/patient", "patient", () => <ChoosePredictor />],
  ["/patient/(stu|set|mdl)", "patient", (id) => <Patient id={id} />],
  ["/models", "models", (_, query) => <OwnModels toServe={query.get("serve")} />],
  ["/models/(mdl)", "models", (id) => <Model id={id} />],
  ["/monitor", "models", (_, query) => <Monitor name={query.get("alias") ?? ""} />],
  ["/library", "library", () => <Library />],
  ["/results/(alt|set|ev|exp)", "library", (id) => <Result id={id} />],
  ["/batches/(bat)", "library", (id) => <Batch id={id} />],
  ["/jobs", "jobs", () => <Jobs />],
  ["/jobs/(job)", "jobs", (id) => <Job id={id} />],
];

const WRITING: Route[] = [
  ["/cohorts/new", "cohorts", (_, query) => <NewExtraction fromId={query.get("from")} />],
  ["/cohorts/(ds)/like", "cohorts", (id) => <NewSecondCohort id={id} />],
  ["/studies/new", "studies", (_, query) => <NewStudy cohortId={query.get("cohort")} />],
  ["/studies/(stu)/alternatives", "studies", (id) => <NewAlternatives id={id} card={false} />],
  ["/studies/(stu)/score-card", "studies", (id) => <NewAlternatives id={id} card />],
  ["/studies/(stu)/review", "studies", (id) => <NewReview id={id} route="reviews" />],
  [
    "/studies/(stu)/revision",
    "studies",
    (id, query) => <NewReview id={id} route="revisions" doubted={query.get("feature")} />,
  ],
  ["/studies/(stu)/validation", "studies", (id) => <NewValidation id={id} overTime={false} />],
  ["/models/new", "models", (_, query) => <CheckModel cohortId={query.get("cohort")} />],
  ["/models/(mdl)/validation", "models", (id) => <NewValidation id={id} overTime={false} />],
  ["/models/(mdl)/over-time", "models", (id) => <NewValidation id={id} overTime />],
  [
    "/models/(mdl)/recalibration",
    "models",
    (id, query) => <NewRecalibration id={id} cohortId={query.get("cohort")} alias={query.get("alias")} />,
  ],
];

export function routeFor({ path, query }: Address, mayWrite: boolean): { tab?: Tab; screen: ComponentChild } {
  const wanted = path === "/" ? (mayWrite ? "/cohorts" : "/patient") : path;
  for (const route of [...READING, ...WRITING]) {
    const [pattern, tab, screen] = route;
    const found = wanted.match(`^${pattern.replace(/\((.*)\)/, "((?:$1)_\\w+)")}$`);
    if (!found) continue;
    if (mayWrite || READING.includes(route)) return { tab, screen: screen(found[1] ?? "", query) };
    return {
      tab,
      screen: <Page title="This needs a write key" lead="Your key may read results and predict." />,
    };
  }
  return { screen: <Page title="There is no such page" lead="Choose one from the menu above." /> };
}
