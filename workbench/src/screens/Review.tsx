import { answer, api, at, type Schemas } from "../api/client";
import { addressOf } from "../api/kinds";
import { Form, watch } from "../components/Form";
import { Some } from "../components/Some";
import { asName, counted, number } from "../format";
import { ResultPage } from "../library/ResultPage";
import { Facts } from "../report/Report";
import { useMayWrite } from "../session";

const SHAPES = {
  increasing: "should never fall as this rises",
  decreasing: "should never rise as this rises",
  u_shaped: "should never fall again once it has risen",
  flat: "should stay level",
  unused: "should not depend on this",
};

function departure(
  { feature, shape, start, end, size, support }: Schemas["Violation"],
  scale: string,
): string {
  const point = (value: number | string) => (typeof value === "string" ? `“${value}”` : number(value));
  const verb = shape === "increasing" ? "falls" : shape === "decreasing" ? "rises" : "differs";
  const amount = scale === "outcome" ? number(size, 2) : `${number(100 * size, 2)} percentage points`;
  return `As “${feature}” goes from ${point(start)} to ${point(end)}, the average prediction ${verb} by ${amount}. That takes in ${counted(support, "row")}.`;
}

function Recommended({
  action,
  message,
  target_id,
  path,
  request,
  name,
}: Schemas["Recommendation"] & { name: string }) {
  // Every route that starts a job answers alike, so one's types stand for all.
  const body = { ...request, name } as Schemas["StudyRequest"];
  const submit = async () => watch(await answer(api.POST(path as "/v1/studies", { body })));
  return (
    <div class="conditions">
      <p>
        {message} {target_id && <a href={addressOf(target_id)}>Open it</a>}
      </p>
      {useMayWrite() && path && (
        <Form button={action === "search" ? "Search again" : "Revise the study"} onSubmit={submit} />
      )}
    </div>
  );
}

export function Review({ id }: { id: string }) {
  return (
    <ResultPage fetch={() => answer(api.GET("/v1/reviews/{id}", at(id)))}>
      {({ members, consensus, recommendation, model_names, scale, provenance, name }) => {
        const conforming = members.filter((member) => member.conforms).length;
        const expected = provenance.request.expectations as Schemas["Expectation"][];
        return (
          <>
            <section class={`verdict ${(consensus?.conforms ?? conforming) ? "good" : "doubt"}`}>
              <h2>
                {conforming || "None"} of {counted(members.length, "model")}{" "}
                {conforming > 1 ? "meet" : "meets"} all that you expect
              </h2>
              {recommendation && (
                <Recommended {...recommendation} name={asName(`Revision after ${name ?? "a review"}`)} />
              )}
              <p>
                This is about each model’s average curve. It doesn’t show that an expectation is true or
                false.
              </p>
              <Facts
                facts={expected.map(({ feature, shape, start, end }) => [
                  feature,
                  `The prediction ${SHAPES[shape]}${start == null ? "" : `, from ${number(start)}`}${end == null ? "" : `, up to ${number(end)}`}`,
                ])}
              />
            </section>
            {consensus && !consensus.conforms && (
              <>
                <h2>Their consensus departs</h2>
                <div class="card">
                  <Some of={consensus.violations} first={3}>
                    {(shown) => shown.map((one) => <p>{departure(one, scale)}</p>)}
                  </Some>
                </div>
              </>
            )}
            <h2>The models, closest first</h2>
            <ul class="rows card">
              {members.map(({ model_id, conforms, violations }) => (
                <li>
                  <div>
                    <a href={addressOf(model_id)}>{model_names?.[model_id] ?? model_id}</a>{" "}
                    <span class={conforms ? "chip good" : "chip doubt"}>
                      {conforms ? "As expected" : "Departs"}
                    </span>
                    <Some of={violations} first={3}>
                      {(shown) => shown.map((one) => <p>{departure(one, scale)}</p>)}
                    </Some>
                  </div>
                </li>
              ))}
            </ul>
          </>
        );
      }}
    </ResultPage>
  );
}
