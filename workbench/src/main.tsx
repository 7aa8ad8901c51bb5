import { render } from "preact";
import { App } from "./App";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/forms.css";
import "./styles/parts.css";
import "./styles/report.css";
import "./styles/patient.css";
import "./styles/extraction.css";
import "./styles/print.css";

render(<App />, document.getElementById("app")!);
