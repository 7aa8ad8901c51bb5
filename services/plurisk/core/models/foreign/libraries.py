"""XGBoost's and LightGBM's files as plain arrays, read by treelite.

Its readers trust a file: a damaged one makes them crash or never end. So the service runs this file as a
program of its own, which is why it imports nothing of plurisk.
"""

import contextlib
import io
import json
import re
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import treelite

Arrays = dict[str, np.ndarray]
# What a file says beside its trees: the fields of `About`.
Facts = dict[str, Any]

_CATEGORY_TEST, _AT_MOST = 2, 3
# In LightGBM's decision_type: a split of a number that takes 0 for a gap, and the same that takes only NaN.
_ZERO_IS_A_GAP = {"4": "8", "6": "10"}


class Unsupported(Exception):
    pass


def flattened(model: treelite.Model) -> Arrays:
    """The fields of `Forest`."""
    head, trees = model.get_header_accessor(), [model.get_tree_accessor(k) for k in range(model.num_tree)]

    def of_model(name: str) -> np.ndarray:
        return np.array(head.get_field(name))

    def joined(name: str) -> np.ndarray:
        return np.concatenate([tree.get_field(name) for tree in trees])

    if not trees or of_model("num_target")[0] != 1:
        raise Unsupported("It has no trees, or predicts several targets.")
    left, base, output = joined("cleft"), of_model("base_scores"), of_model("class_id")
    value = joined("leaf_value").astype(np.float64)[:, None] * (left < 0)[:, None]
    if output[0] < 0:
        value = np.zeros((len(left), len(base)))
        value[left < 0] = joined("leaf_vector").reshape(-1, len(base))
    if of_model("average_tree_output")[0]:
        value /= (output == output[0]).sum()
    threshold = joined("threshold").astype(np.float64)
    listed = (joined("category_list_end") - joined("category_list_begin")).astype(np.int64)
    cover = max(joined("sum_hess"), joined("data_count"), key=len)
    return {
        "sizes": np.array([len(tree.get_field("cleft")) for tree in trees]),
        "output": output.clip(0),
        "base": base,
        "column": joined("split_index"),
        "threshold": np.where(joined("cmp") == _AT_MOST, np.nextafter(threshold, np.inf), threshold),
        "missing_left": joined("default_left") > 0,
        "children": np.column_stack([left, joined("cright")]),
        "value": value,
        "cover": cover.astype(np.float32) if len(cover) == len(left) else np.zeros(len(left), np.float32),
        "listed": np.where(joined("node_type") == _CATEGORY_TEST, listed, -1),
        "listed_right": joined("category_list_right_child") > 0,
        "codes": joined("category_list").astype(np.int64),
    }


def from_xgboost(data: bytes) -> tuple[Arrays, Facts]:
    if not re.match(rb'\s*\{\s*"', data):
        import xgboost

        data = bytes(xgboost.Booster(model_file=bytearray(data)).save_raw("json"))
    document = json.loads(data)
    learner = document["learner"]
    booster, attributes = learner["gradient_booster"], learner.get("attributes", {})
    if booster["name"] == "gblinear":
        raise Unsupported("The booster 'gblinear' has no trees. Give its weights as an equation.")
    model = booster.get("gbtree", booster)["model"]
    # treelite refuses a file that names its levels.
    levels = [_xgboost_levels(one) for one in model.pop("cats", {}).get("enc", [])]
    for tree in model["trees"]:
        tree["split_conditions"] = [np.nan if one is None else one for one in tree["split_conditions"]]
    arrays = flattened(treelite.frontend.from_xgboost_json(json.dumps(document), allow_unknown_field=True))
    best = int(attributes["best_iteration"]) + 1 if "best_iteration" in attributes else None
    # Before release 1.6, a forest's size shows only in the number of trees up to the best round.
    parallel = model.get("gbtree_model_param", {}).get("num_parallel_tree")
    parallel = parallel or (best and int(attributes.get("best_ntree_limit", 0)) // best) or 1
    return arrays, {
        "objective": learner["objective"]["name"],
        "width": learner["learner_model_param"]["num_feature"],
        "names": learner.get("feature_names", []),
        "categorical": [j for j, kind in enumerate(learner.get("feature_types", [])) if kind == "c"],
        "levels": dict(enumerate(levels)),
        "trees_in_a_round": int(parallel) * len(arrays["base"]),
        "best_rounds": best,
        "of_scikit_learn": "scikit_learn" in attributes,
    }


def _xgboost_levels(stored: dict[str, list[int]]) -> list[str] | list[int] | None:
    """None if they are garbled: XGBoost counts a name's characters where it should count bytes."""
    if "offsets" not in stored:
        return stored["values"]
    if not all(0 <= byte < 128 for byte in stored["values"]):
        return None
    if stored["offsets"] != sorted(stored["offsets"]) or min(stored["offsets"], default=0) < 0:
        raise ValueError("its names of levels are damaged")
    text = bytes(stored["values"]).decode()
    return [text[start:end] for start, end in pairwise(stored["offsets"])]


def from_lightgbm(data: bytes) -> tuple[Arrays, Facts]:
    text = data.decode().replace("\r\n", "\n")
    trees, ended, rest = text.partition("\nend of trees")
    if not ended:
        raise ValueError("it is cut short")
    if re.search("^is_linear=1", trees, re.MULTILINE):
        raise Unsupported("Its leaves hold regressions (linear_tree), which isn't supported.")

    # treelite forgets where such a split sends its gaps.
    def with_gaps(line: re.Match[str]) -> str:
        return " ".join(_ZERO_IS_A_GAP.get(kind, kind) for kind in line[0].split())

    mended = re.sub("(?<=\ndecision_type=).*", with_gaps, trees)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.txt")).write_bytes(mended.encode())
        arrays = flattened(treelite.frontend.load_lightgbm_model(path))
    head = dict(line.partition("=")[::2] for line in trees.partition("\nTree=")[0].splitlines())
    objective, *options = head.get("objective", "custom").split()
    for option in options:
        if option.startswith("sigmoid:"):
            arrays["value"] *= float(option.removeprefix("sigmoid:"))
    ranges = head["feature_infos"].split()
    framed = re.search("^pandas_categorical:(.*)", rest, re.MULTILINE)
    return arrays, {
        "objective": f"{objective} sqrt" if "sqrt" in options else objective,
        "width": int(head["max_feature_idx"]) + 1,
        "names": head["feature_names"].split(" "),
        "categorical": [j for j, own in enumerate(ranges) if own != "none" and own[0] != "["],
        "unplaced_levels": (framed and json.loads(framed[1])) or [],
        "ranges": [_ends(own) for own in ranges],
        "trees_in_a_round": len(arrays["base"]),
        "zero_is_a_gap": mended != trees,
    }


def _ends(written: str) -> tuple[float, float] | None:
    """Of `[0.5:9]`, or of a category's codes `-1:0:2:1`."""
    numbers = np.nan_to_num([] if written == "none" else [*map(float, written.strip("[]").split(":"))])
    return (min(numbers), max(numbers)) if len(numbers) else None


READERS = {"XGBoost": from_xgboost, "LightGBM": from_lightgbm}


def main(library: str, seconds: int, memory: int) -> None:
    """From the file on standard input to an .npz on standard output, or to a `fault` in it."""
    import resource

    for limit, most in (
        (resource.RLIMIT_CPU, seconds),
        (resource.RLIMIT_DATA, memory),
        (resource.RLIMIT_CORE, 0),
    ):
        resource.setrlimit(limit, (most, most))
    # XGBoost would load both, which takes most of a second.
    sys.modules.update(sklearn=None, pandas=None)  # type: ignore[call-overload]
    arrays: dict[str, Any] = {}
    try:
        with contextlib.redirect_stdout(sys.stderr):
            arrays, facts = READERS[library](sys.stdin.buffer.read())
    except Unsupported as error:
        facts = {"fault": str(error)}
    except Exception as error:
        said = re.sub(r"\[[\d:]+\] \S+: ", "", str(error).partition("\n")[0])[:200]
        facts = {"fault": f"It is damaged, or of another kind ({type(error).__name__}: {said})."}
    np.savez(buffer := io.BytesIO(), facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), **arrays)
    sys.stdout.buffer.write(buffer.getvalue())


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
