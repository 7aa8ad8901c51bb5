import { Fragment, type ComponentChild } from "preact";
import { addressOf, kindOf } from "../api/kinds";
import { placeOf, titleOf, type Listed } from "../api/results";
import { Loaded } from "../components/Loaded";
import { Page } from "../components/Page";
import { moment, sentence } from "../format";
import { useLoad } from "../hooks/useLoad";
import { ResultActions } from "./ResultActions";

/** What every result's screen has: its name, and the buttons to download, rename and delete it. */
export function ResultPage<T extends Listed>(props: {
  fetch: () => Promise<T>;
  predicts?: boolean;
  children: (result: T) => ComponentChild;
}) {
  const load = useLoad(async () => {
    const result = await props.fetch();
    return { result, ...(await placeOf(result)) };
  });
  return (
    <Loaded of={load}>
      {({ result, title, owner }) => (
        <Page
          title={title}
          above={
            <>
              {sentence(kindOf(result.id).noun)} · {moment(result.created_at)}
              {owner && (
                <>
                  {" "}
                  · part of <a href={addressOf(owner.id)}>{titleOf(owner)}</a>
                </>
              )}
            </>
          }
          actions={
            <>
              {props.predicts && (
                <a class="button primary" href={`#/patient/${result.id}`}>
                  Predict for a patient
                </a>
              )}
              <ResultActions result={{ ...result, label: title }} onRenamed={load.reload} />
            </>
          }
        >
          <Fragment key={title}>{props.children(result)}</Fragment>
        </Page>
      )}
    </Loaded>
  );
}
