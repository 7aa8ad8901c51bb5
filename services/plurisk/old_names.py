"""The Python names of release 0.1.0 that have since changed. Each still works, with a DeprecationWarning.

This is the only place that knows them. `install` adds an import hook, which reads the tables below.
"""

# ruff: noqa: E501

import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial, reduce, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any

# Old modules, and the module that holds all their names but those in NAMES.
MODULES: dict[str, str] = {
    "plurisk.cli.compare": "plurisk.cli.commands.compare",
    "plurisk.cli.embedded": "plurisk.cli.processes.embedded",
    "plurisk.cli.keeper": "plurisk.cli.processes.erasing_supervisor",
    "plurisk.cli.keys": "plurisk.cli.commands.keys",
    "plurisk.cli.simulate": "plurisk.cli.commands.simulate",
    "plurisk.cli.study": "plurisk.cli.commands.study",
    "plurisk.cli.supervisor": "plurisk.cli.processes.supervisor",
    "plurisk.core.archive": "plurisk.core.models.archive",
    "plurisk.core.cohort.aggregation": "plurisk.core.tables.aggregation",
    "plurisk.core.cohort.reading": "plurisk.core.tables.reading",
    "plurisk.core.cohort.reading.assembly": "plurisk.core.tables.assembly",
    "plurisk.core.cohort.reading.cells": "plurisk.core.tables.cells",
    "plurisk.core.cohort.reading.columns": "plurisk.core.tables.columns",
    "plurisk.core.cohort.reading.dates": "plurisk.core.tables.dates",
    "plurisk.core.cohort.reading.delimited": "plurisk.core.tables.formats.delimited",
    "plurisk.core.cohort.reading.entries": "plurisk.core.cohort.entries",
    "plurisk.core.cohort.reading.formats": "plurisk.core.tables.formats.detection",
    "plurisk.core.cohort.reading.header": "plurisk.core.tables.header",
    "plurisk.core.cohort.reading.layout": "plurisk.core.tables.layout",
    "plurisk.core.cohort.reading.levels": "plurisk.core.tables.levels",
    "plurisk.core.cohort.reading.measurements": "plurisk.core.tables.measurements",
    "plurisk.core.cohort.reading.numerals": "plurisk.core.tables.numerals",
    "plurisk.core.cohort.reading.options": "plurisk.core.tables.options",
    "plurisk.core.cohort.reading.parquet": "plurisk.core.tables.formats.parquet",
    "plurisk.core.cohort.reading.plain": "plurisk.core.tables.plain",
    "plurisk.core.cohort.reading.raw": "plurisk.core.tables.raw",
    "plurisk.core.cohort.reading.records": "plurisk.core.tables.formats.records",
    "plurisk.core.cohort.reading.regular": "plurisk.core.tables.formats.regular",
    "plurisk.core.cohort.reading.source": "plurisk.core.tables.source",
    "plurisk.core.cohort.reading.spelling": "plurisk.core.tables.spelling",
    "plurisk.core.cohort.reading.statistical": "plurisk.core.tables.formats.statistical",
    "plurisk.core.cohort.reading.survey": "plurisk.core.tables.survey",
    "plurisk.core.cohort.reading.workbook": "plurisk.core.tables.formats.workbook",
    "plurisk.core.cohort.study": "plurisk.core.cohort.preparation",
    "plurisk.core.cohort.table": "plurisk.core.tables.table",
    "plurisk.core.cohort.target": "plurisk.core.metrics.target",
    "plurisk.core.evaluate.calibration": "plurisk.core.metrics.calibration",
    "plurisk.core.evaluate.decisions": "plurisk.core.metrics.decisions",
    "plurisk.core.evaluate.discrimination": "plurisk.core.metrics.discrimination",
    "plurisk.core.evaluate.metrics": "plurisk.core.evaluate.estimates",
    "plurisk.core.evaluate.resampling": "plurisk.core.metrics.resampling",
    "plurisk.core.evaluate.scoring": "plurisk.core.metrics.scoring",
    "plurisk.core.explain.accumulated_local_effects": "plurisk.core.explain.methods.accumulated_local_effects",
    "plurisk.core.explain.ceteris_paribus": "plurisk.core.explain.methods.ceteris_paribus",
    "plurisk.core.explain.connection_weights": "plurisk.core.explain.methods.connection_weights",
    "plurisk.core.explain.lek": "plurisk.core.explain.methods.lek",
    "plurisk.core.explain.lime": "plurisk.core.explain.methods.lime",
    "plurisk.core.explain.neighbours": "plurisk.core.explain.kernels.neighbours",
    "plurisk.core.explain.partial_dependence": "plurisk.core.explain.methods.partial_dependence",
    "plurisk.core.explain.permutation": "plurisk.core.explain.methods.permutation",
    "plurisk.core.explain.scene": "plurisk.core.explain.context",
    "plurisk.core.explain.shap": "plurisk.core.explain.methods.shap",
    "plurisk.core.explain.shapley_effects": "plurisk.core.explain.methods.shapley_effects",
    "plurisk.core.explain.subset_permutation": "plurisk.core.explain.methods.subset_permutation",
    "plurisk.core.explain.walk_kernels": "plurisk.core.explain.kernels.walk_kernels",
    "plurisk.core.explain.walks": "plurisk.core.explain.kernels.walks",
    "plurisk.core.families.cox": "plurisk.core.families.regression.cox",
    "plurisk.core.families.gradient": "plurisk.core.families.networks.gradient",
    "plurisk.core.families.lasso": "plurisk.core.families.regression.lasso",
    "plurisk.core.families.likelihood": "plurisk.core.families.regression.likelihood",
    "plurisk.core.families.linear": "plurisk.core.families.regression.linear",
    "plurisk.core.families.logistic": "plurisk.core.families.regression.logistic",
    "plurisk.core.families.neural_cox": "plurisk.core.families.networks.neural_cox",
    "plurisk.core.families.neural_network": "plurisk.core.families.networks.neural_network",
    "plurisk.core.families.penalised": "plurisk.core.families.regression.penalised",
    "plurisk.core.families.projection_pursuit": "plurisk.core.families.networks.projection_pursuit",
    "plurisk.core.families.random_forest": "plurisk.core.families.trees.random_forest",
    "plurisk.core.families.regression": "plurisk.core.families.regression.unpenalised",
    "plurisk.core.families.ridge": "plurisk.core.families.regression.ridge",
    "plurisk.core.families.risk_sets": "plurisk.core.families.regression.risk_sets",
    "plurisk.core.families.terms": "plurisk.core.families.regression.terms",
    "plurisk.core.families.torch_networks": "plurisk.core.families.networks.torch_networks",
    "plurisk.core.families.torch_training": "plurisk.core.families.networks.torch_training",
    "plurisk.core.families.tree_export": "plurisk.core.families.trees.tree_export",
    "plurisk.core.families.xgboost": "plurisk.core.families.trees.xgboost",
    "plurisk.core.model": "plurisk.core.models.model",
    "plurisk.core.pipeline": "plurisk.core.models.pipeline",
    "plurisk.core.prediction": "plurisk.core.models.prediction",
    "plurisk.core.predictors": "plurisk.core.models.predictors",
    "plurisk.core.predictors.activations": "plurisk.core.models.predictors.activations",
    "plurisk.core.predictors.additive": "plurisk.core.models.predictors.weighted_sum",
    "plurisk.core.predictors.base": "plurisk.core.models.predictors.base",
    "plurisk.core.predictors.incidence": "plurisk.core.models.incidence",
    "plurisk.core.predictors.kernel": "plurisk.core.models.predictors.kernel",
    "plurisk.core.predictors.linear": "plurisk.core.models.predictors.linear",
    "plurisk.core.predictors.links": "plurisk.core.models.links",
    "plurisk.core.predictors.network": "plurisk.core.models.predictors.network",
    "plurisk.core.predictors.tree_kernels": "plurisk.core.models.predictors.tree_kernels",
    "plurisk.core.predictors.trees": "plurisk.core.models.predictors.trees",
    "plurisk.core.rashomon.distances": "plurisk.core.explain.distances",
    "plurisk.core.rashomon.multiplicity": "plurisk.core.evaluate.multiplicity",
    "plurisk.core.survival": "plurisk.core.models.survival",
    "plurisk.core.training": "plurisk.core.families.training",
}

# By old module, the names that changed or went elsewhere, as "module:name".
NAMES: dict[str, dict[str, str]] = {
    "plurisk.cli.compare": {"compare": "plurisk.cli.commands.compare:run_comparison"},
    "plurisk.cli.findings": {"show_findings": "plurisk.retired:show_findings"},
    "plurisk.cli.main": {"version": "plurisk.cli.commands.version:version"},
    "plurisk.cli.options": {
        "File": "plurisk.cli.flags:File",
        "OutcomeType": "plurisk.core.outcome_kind:OutcomeKind",
        "ReportFile": "plurisk.cli.flags:ReportFile",
        "as_flags": "plurisk.retired:as_flags",
        "json_option": "plurisk.cli.flags:json_option",
        "with_option_groups": "plurisk.retired:with_option_groups",
    },
    "plurisk.cli.servers": {
        "Concurrency": "plurisk.cli.flags:Concurrency",
        "Host": "plurisk.cli.flags:Host",
        "Port": "plurisk.cli.flags:Port",
        "Supervised": "plurisk.cli.flags:Supervised",
        "api": "plurisk.cli.commands.api:api",
        "migrate": "plurisk.cli.commands.migrate:migrate",
        "serve": "plurisk.cli.commands.serve:serve",
        "worker": "plurisk.cli.commands.worker:worker",
    },
    "plurisk.cli.session": {"report_path": "plurisk.cli.report_file:report_path"},
    "plurisk.cli.study": {"study": "plurisk.cli.commands.study:run_search"},
    "plurisk.core.cohort.reading.columns": {
        "Strays": "plurisk.core.tables.strays:Strays",
        "stray_message": "plurisk.core.tables.strays:stray_message",
    },
    "plurisk.core.cohort.study": {
        "Design": "plurisk.core.cohort.preparation:CohortDesign",
        "Study": "plurisk.core.cohort.preparation:PreparedCohort",
        "design_study": "plurisk.core.cohort.preparation:design_cohort",
        "patient_numbers": "plurisk.core.cohort.rows:patient_numbers",
        "prepare_study": "plurisk.core.cohort.preparation:prepare_cohort",
    },
    "plurisk.core.evaluate.comparison": {
        "Findings": "plurisk.core.evaluate.comparison:ModelRecord",
        "Part": "plurisk.core.evaluate.comparison:ScoredModel",
    },
    "plurisk.core.evaluate.decisions": {"group_sums": "plurisk.core.metrics.kernels:group_sums"},
    "plurisk.core.evaluate.evaluation": {"Part": "plurisk.core.evaluate.comparison:ScoredModel"},
    "plurisk.core.evaluate.metrics": {"limiting_count": "plurisk.core.cohort.classes:limiting_count"},
    "plurisk.core.evaluate.results": {
        "AtThreshold": "plurisk.core.metrics.decisions:AtThreshold",
        "NetBenefit": "plurisk.core.metrics.decisions:NetBenefit",
        "RocPoint": "plurisk.core.metrics.decisions:RocPoint",
    },
    "plurisk.core.evaluate.rows": {
        "Judged": "plurisk.core.evaluate.rows:EvaluatedRows",
        "judged_rows": "plurisk.core.evaluate.rows:evaluated_rows",
    },
    "plurisk.core.explain": {
        "Part": "plurisk.core.explain:ModelExplanation",
        "Scene": "plurisk.core.explain:ExplanationContext",
    },
    "plurisk.core.explain.base": {
        "ClassChoice": "plurisk.core.cohort.classes:ClassChoice",
        "FeatureChoice": "plurisk.core.explain.features:FeatureChoice",
        "Z_95": "plurisk.core.metrics.resampling:Z_95",
        "positions": "plurisk.core.explain.features:positions",
        "settle_class": "plurisk.core.cohort.classes:settle_class",
        "settle_features": "plurisk.core.explain.features:settle_features",
    },
    "plurisk.core.explain.results": {
        "Curve": "plurisk.core.explain.results:FeatureCurve",
        "Part": "plurisk.core.explain.results:ModelExplanation",
    },
    "plurisk.core.explain.sampling": {"predict_block": "plurisk.core.models.pipeline:Pipeline.predict_block"},
    "plurisk.core.explain.scene": {"Scene": "plurisk.core.explain.context:ExplanationContext"},
    "plurisk.core.families.fitting": {
        "Response": "plurisk.core.families.response:Response",
        "additive_pipeline": "plurisk.core.families.export:weighted_sum_pipeline",
        "contained": "plurisk.core.families.containment:contained",
        "inner_folds": "plurisk.core.families.inner_folds:inner_folds",
        "linear_fit": "plurisk.core.families.export:linear_fit",
        "unread_features": "plurisk.core.families.training:unread_features",
    },
    "plurisk.core.families.gradient": {
        "Descended": "plurisk.core.families.networks.gradient:GradientTrained"
    },
    "plurisk.core.families.terms": {
        "Equation": "plurisk.core.families.regression.estimates:Equation",
        "chi_squared": "plurisk.core.families.regression.estimates:chi_squared",
    },
    "plurisk.core.predictors": {
        "incidence": "plurisk.core.models.incidence",
        "isomap": "plurisk.core.cohort.isomap",
        "kernel": "plurisk.core.models.predictors.kernel",
        "linear": "plurisk.core.models.predictors.linear",
        "links": "plurisk.core.models.links",
        "network": "plurisk.core.models.predictors.network",
        "projection": "plurisk.core.cohort.projection",
        "trees": "plurisk.core.models.predictors.trees",
    },
    "plurisk.core.predictors.additive": {
        "Additive": "plurisk.core.models.predictors.weighted_sum:WeightedSum"
    },
    "plurisk.core.predictors.network": {
        "first_layer": "plurisk.core.explain.methods.connection_weights:first_layer"
    },
    "plurisk.core.rashomon.distances": {"Spread": "plurisk.core.explain.distances:DistanceSpread"},
    "plurisk.core.rashomon.multiplicity": {"Spread": "plurisk.core.evaluate.multiplicity:PatientSpread"},
    "plurisk.core.survival": {"Curve": "plurisk.core.models.survival:SurvivalCurve"},
    "plurisk.core.training": {"finite_predictions": "plurisk.core.families.recipe:finite_predictions"},
    "plurisk.jobs.plans": {"Wish": "plurisk.jobs.plans:DeviceChoice"},
    "plurisk.jobs.schedule": {
        "UNFINISHED": "plurisk.store.tables:UNFINISHED",
        "add_steps": "plurisk.jobs.growth:add_steps",
    },
    "plurisk.jobs.submission": {"Work": "plurisk.jobs.plans:JobPlan"},
    "plurisk.reports.pages.explanation": {
        "explanation_findings": "plurisk.reports.old_findings:explanation_findings"
    },
    "plurisk.reports.pages.rashomon_set": {"set_findings": "plurisk.reports.old_findings:set_findings"},
    "plurisk.reports.sections.distances": {
        "distances_finding": "plurisk.reports.old_findings:distances_finding"
    },
    "plurisk.reports.sections.importance": {
        "reliance_findings": "plurisk.reports.old_findings:reliance_findings"
    },
    "plurisk.reports.sections.multiplicity": {
        "decision_finding": "plurisk.reports.old_findings:decision_finding"
    },
    "plurisk.reports.sections.patients": {
        "Local": "plurisk.core.findings.patients:Local",
        "patient_finding": "plurisk.reports.old_findings:patient_finding",
    },
    "plurisk.reports.sections.performance": {
        "appraisal_findings": "plurisk.reports.old_findings:appraisal_findings",
        "performance_finding": "plurisk.reports.old_findings:performance_finding",
    },
    "plurisk.reports.sections.ratios": {"ratios_finding": "plurisk.reports.old_findings:ratios_finding"},
    "plurisk.reports.wording": {
        "Format": "plurisk.core.wording:Format",
        "Quantity": "plurisk.core.findings.subjects:Quantity",
        "UNDEFINED": "plurisk.core.wording:UNDEFINED",
        "counted": "plurisk.core.wording:counted",
        "exact_percent": "plurisk.core.wording:exact_percent",
        "family_name": "plurisk.core.findings.names:family_name",
        "interval": "plurisk.core.wording:interval",
        "joined": "plurisk.core.wording:joined",
        "metric_guide": "plurisk.core.findings.names:metric_guide",
        "metric_name": "plurisk.core.findings.names:metric_name",
        "named": "plurisk.core.wording:named",
        "number": "plurisk.core.wording:number",
        "observed": "plurisk.core.findings.patients:observed",
        "outcome_name": "plurisk.reports.old_findings:outcome_name",
        "p_value": "plurisk.core.wording:p_value",
        "percent": "plurisk.core.wording:percent",
        "plain_name": "plurisk.core.findings.names:plain_name",
        "score": "plurisk.core.wording:score",
        "shortened": "plurisk.core.wording:shortened",
        "whole": "plurisk.core.wording:whole",
    },
    "plurisk.store.subjects": {
        "Cast": "plurisk.store.subjects:ResolvedSubjects",
        "cast_of": "plurisk.store.subjects:resolve_subjects",
    },
    "plurisk_api.fhir": {
        "ModelPredictionBody": "plurisk_api.predicting:ModelPredictionBody",
        "SetPredictionBody": "plurisk_api.predicting:SetPredictionBody",
    },
    "plurisk_api.predicting": {"batch_work": "plurisk.planning.batch:plan_batch"},
    "plurisk_api.routes.reports": {
        "get_evaluation_report": "plurisk_api.routes.evaluations:get_evaluation_report",
        "get_explanation_report": "plurisk_api.routes.explanations:get_explanation_report",
        "get_model_report": "plurisk_api.routes.models:get_model_report",
        "get_rashomon_set_report": "plurisk_api.routes.rashomon_sets:get_rashomon_set_report",
    },
    "plurisk_api.starting": {"moment": "plurisk_api.showing:moment", "shown": "plurisk_api.showing:shown"},
    "plurisk_api.subjects": {"require_cast": "plurisk.planning.planner:require_subjects"},
    "plurisk_worker.handlers.explanation": {
        "TWIN": "plurisk_worker.handlers.explanation:RESEEDED",
        "explain_twin": "plurisk_worker.handlers.explanation:explain_reseeded",
        "twin_part": "plurisk_worker.handlers.explanation:reseeded_part",
    },
    "plurisk_worker.handlers.model": {"study_warnings": "plurisk_worker.handlers.model:cohort_warnings"},
    "plurisk_worker.handlers.rashomon_set": {
        "CORRECTED": "plurisk_worker.handlers.draft:CORRECTED",
        "assemble": "plurisk_worker.handlers.inherited_sets:assemble",
        "build_set": "plurisk_worker.handlers.members:build_set",
        "explain_member": "plurisk_worker.handlers.inherited_sets:leave_to_child",
        "explain_twin": "plurisk_worker.handlers.inherited_sets:leave_to_child",
        "fit_member": "plurisk_worker.handlers.members:fit_member",
    },
}

# By today's module and class: old attributes, and the attribute or the "module:function" that each became.
ATTRIBUTES: dict[str, dict[str, dict[str, str]]] = {
    "plurisk.core.explain.base": {"Method": {"summarise": "plurisk.core.explain.explained:summarise"}},
    "plurisk.core.explain.shuffling": {"Block": {"scene": "context"}, "Shuffling": {"scene": "context"}},
    "plurisk.store.loader": {"Loader": {"study": "prepared"}},
    "plurisk.store.subjects": {"ResolvedSubjects": {"scene": "context"}},
}

# By today's module: old keyword arguments of its functions and methods.
ARGUMENTS: dict[str, dict[str, str]] = {
    "plurisk.core.cohort.screening": {"study": "prepared"},
    "plurisk.core.explain.across": {"twin": "reseeded"},
    "plurisk.core.explain.base": {"scene": "context"},
    "plurisk.core.explain.distances": {"twin": "reseeded"},
    "plurisk.core.explain.explained": {"twin": "reseeded"},
    "plurisk.core.explain.features": {"scene": "context"},
    "plurisk.core.explain.grids": {"scene": "context"},
    "plurisk.core.explain.kernels.walks": {"pipeline": "function"},
    "plurisk.core.explain.local": {"scene": "context"},
    "plurisk.core.explain.methods.accumulated_local_effects": {"scene": "context"},
    "plurisk.core.explain.methods.ceteris_paribus": {"scene": "context"},
    "plurisk.core.explain.methods.lek": {"scene": "context"},
    "plurisk.core.explain.methods.lime": {"scene": "context"},
    "plurisk.core.explain.methods.partial_dependence": {"scene": "context"},
    "plurisk.core.explain.methods.permutation": {"scene": "context"},
    "plurisk.core.explain.methods.shap": {"scene": "context"},
    "plurisk.core.explain.methods.shapley_effects": {"scene": "context"},
    "plurisk.core.explain.methods.subset_permutation": {"scene": "context"},
    "plurisk.core.explain.sampling": {"scene": "context"},
    "plurisk.core.explain.shuffling": {"scene": "context"},
    "plurisk.core.families.training": {"study": "prepared"},
    "plurisk.core.rashomon.racing": {"study": "prepared"},
    "plurisk.core.rashomon.trials": {"study": "prepared"},
    "plurisk.jobs.submission": {"work": "plan"},
    "plurisk.planning.batch": {"access": "planner"},
    "plurisk.planning.planner": {"access": "planner"},
    "plurisk_worker.handlers.explanation": {"family": "recipe", "study": "prepared"},
    "plurisk_worker.handlers.model": {"study": "prepared"},
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not any(name in table for table in (MODULES, NAMES, ATTRIBUTES, ARGUMENTS)):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _PresentModule(name, spec.origin)
            return spec
        # Any of them may have been a package.
        return ModuleSpec(name, _GoneModule(name, __file__), is_package=True)


class _PresentModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _answer_old_names(module)
        for cls, renamed in ATTRIBUTES.get(self.name, {}).items():
            for old, new in renamed.items():
                setattr(getattr(module, cls), old, _old_attribute(f"{cls}.{old}", new))
        if arguments := ARGUMENTS.get(self.name):
            _accept_old_arguments(module, self.name, arguments)


class _GoneModule(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _warn(self.name, MODULES.get(self.name, "several modules"))
        _answer_old_names(module)


def _answer_old_names(module: ModuleType) -> None:
    own = module.__name__

    def find(name: str) -> Any:
        if name == "__all__" and "__file__" not in vars(module):
            moved = vars(import_module(MODULES[own])) if own in MODULES else {}
            return [one for one in (*moved, *NAMES.get(own, ())) if not one.startswith("_")]
        new = NAMES.get(own, {}).get(name)
        if f"{own}.{name}" in MODULES and new is None:
            return import_module(f"{own}.{name}")
        if new is None and own in MODULES and not name.startswith("__"):
            new = f"{MODULES[own]}:{name}" if hasattr(import_module(MODULES[own]), name) else None
        if new is None:
            raise AttributeError(f"module '{own}' has no attribute '{name}'")
        _warn(f"{own}.{name}", new.replace(":", "."))
        home, _, path = new.partition(":")
        return reduce(getattr, filter(None, path.split(".")), import_module(home))

    vars(module)["__getattr__"] = find


def _old_attribute(old: str, new: str) -> property:
    def get(self: object) -> Any:
        _warn(old, new)
        home, _, name = new.rpartition(":")
        return partial(getattr(import_module(home), name), self) if home else getattr(self, name)

    return property(get)


def _accept_old_arguments(owner: ModuleType | type, module: str, renamed: dict[str, str]) -> None:
    for name, value in list(vars(owner).items()):
        function = getattr(value, "__func__", value)
        if isinstance(value, type) and value.__module__ == module and isinstance(owner, ModuleType):
            _accept_old_arguments(value, module, renamed)
        elif isinstance(function, FunctionType) and function.__module__ == module:
            taken = function.__code__.co_varnames[: function.__code__.co_argcount]
            if own := {old: new for old, new in renamed.items() if new in taken and old not in taken}:
                wrapped = _translating(function, own)
                setattr(owner, name, wrapped if function is value else type(value)(wrapped))


def _translating(function: Callable[..., Any], renamed: dict[str, str]) -> Callable[..., Any]:
    @wraps(function)
    def call(*positional: Any, **named: Any) -> Any:
        for old in renamed.keys() & named.keys():
            _warn(f"The argument {old}", renamed[old])
            named[renamed[old]] = named.pop(old)
        return function(*positional, **named)

    return call


def _warn(old: str, new: str) -> None:
    warnings.warn(f"{old} is deprecated. It is now {new}.", DeprecationWarning, stacklevel=3)
