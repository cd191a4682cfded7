"""Records in, findings out. A kind's module is imported only when a configuration or a model names it."""

KINDS = {
    "limits": "lineside.checks.limits:LimitsSettings",
    "tightening": "lineside.checks.tightening:TighteningSettings",
    "pattern": "lineside.checks.pattern:PatternSettings",
    "spc": "lineside.checks.spc:SpcSettings",
    "multivariate": "lineside.checks.multivariate:MultivariateSettings",
    "diagnosis": "lineside.checks.diagnosis:DiagnosisSettings",
    "defect": "lineside.checks.defect:DefectSettings",
}
