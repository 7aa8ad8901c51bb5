// Writes the files that the API serves. With --check, it fails if the committed ones differ.
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { build } from "esbuild";

const outdir = "../api/plurisk_api/workbench";
const licence = (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`;
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

const { outputFiles } = await build({
  entryPoints: { app: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy" },
  banner: {
    js: `/*! plurisk's workbench. It holds:\n\n${Object.keys(dependencies).map(licence).join("\n")}*/`,
  },
  bundle: true,
  minify: true,
  lineLimit: 500,
  target: "es2022",
  outdir,
  write: false,
});

for (const { path, contents } of outputFiles) {
  if (!process.argv.includes("--check")) writeFileSync(path, contents);
  else if (!readFileSync(path).equals(contents)) {
    console.error(`${basename(path)} doesn't match its source. Run \`make workbench\`.`);
    process.exitCode = 1;
  }
}
