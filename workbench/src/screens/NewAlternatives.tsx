import { answer, api, at } from "../api/client";
import { SelectField, Tick } from "../components/Fields";
import { Form, watch } from "../components/Form";
import { toggled } from "../lists";
import { useDraft } from "../hooks/useDraft";
import { FollowUpPage } from "../library/FollowUpPage";
import { wordsFor } from "../question/study";

const SIZES = ["1", "2", "3", "4", "5", "6", "7", "8"].map((size) => [size, size] as const);

/** With `card`, only points scores are sought. */
export function NewAlternatives({ id, card }: { id: string; card: boolean }) {
  const [{ size, exclude }, change] = useDraft({ size: card ? "5" : "8", exclude: [] as string[] });
  async function submit(name: string) {
    const body = { name, exclude, max_features: Number(size), form: card ? "points" : "any" } as const;
    watch(await answer(api.POST("/v1/studies/{id}/alternatives", { ...at(id), body })));
  }
  return (
    <FollowUpPage
      title={card ? "Score card" : "Simpler alternatives"}
      lead={`plurisk builds ${card ? "points scores" : "models"} of one feature, two and so on, and says what each gives up against the study’s model.`}
      fetch={() => answer(api.GET("/v1/studies/{id}", at(id)))}
    >
      {(study, name) => (
        <Form button={card ? "Make the score card" : "Look for simpler models"} onSubmit={() => submit(name)}>
          <SelectField
            label="The most features to use"
            value={size}
            options={SIZES}
            onChange={(size) => change({ size })}
          />
          <fieldset class="field">
            <legend>Untick any that wouldn’t be at hand</legend>
            <div class="ticks">
              {study.features.map((feature) => (
                <Tick
                  checked={!exclude.includes(feature)}
                  onChange={(on) => change({ exclude: toggled(exclude, [feature], !on) })}
                >
                  {wordsFor(study.titles ?? {}, feature) || feature}
                </Tick>
              ))}
            </div>
          </fieldset>
        </Form>
      )}
    </FollowUpPage>
  );
}
