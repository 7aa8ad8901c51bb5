"""Write the chart libraries that every report holds, and their licences, to `reports/vendor`.

It needs npm for the licences' texts. What it writes is committed, so that installing needs neither.
"""

import gzip
import json
import subprocess
import tempfile
from pathlib import Path

import vl_convert

VENDOR = Path(__file__).parents[1] / "services/plurisk/reports/vendor"


def licences(packages: list[str]) -> str:
    """Of these packages and all that they depend on."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, *packages], check=True)
        installed = json.loads(Path(folder, "package-lock.json").read_text())["packages"]
        sharing: dict[str, list[str]] = {}
        for path, package in installed.items():
            if path:
                files = sorted(Path(folder, path).glob("[Ll][Ii][Cc][Ee][Nn]*"))
                text = files[0].read_text().strip() if files else f"Licence: {package['license']}"
                sharing.setdefault(text, []).append(path.rpartition("node_modules/")[2])
    return "".join(f"\n===== {', '.join(names)}\n\n{text}\n" for text, names in sharing.items())


def main() -> None:
    lite = vl_convert.get_vegalite_versions()[-1]
    packages = [
        f"vega@{vl_convert.get_vega_version()}",
        f"vega-lite@{lite}",
        f"vega-embed@{vl_convert.get_vega_embed_version()}",
    ]
    notice = f"{', '.join(packages)} and their dependencies, bundled by vl-convert"
    texts = f"vega.js.gz holds {notice}. `make charts` writes both files.\n{licences(packages)}"
    banner = (
        f"/*! {notice}. Copyright University of Washington Interactive Data Lab, Mike Bostock and others, "
        "under the BSD, ISC and MIT licences in plurisk's reports/vendor/LICENSES.txt. */\n"
    )
    script = banner + vl_convert.javascript_bundle(vl_version=lite)
    (VENDOR / "LICENSES.txt").write_text(texts)
    (VENDOR / "vega.js.gz").write_bytes(gzip.compress(script.encode(), mtime=0))


if __name__ == "__main__":
    main()
