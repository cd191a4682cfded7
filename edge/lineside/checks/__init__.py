"""The checks, which turn records into findings.

A kind's module is imported only when a configuration or a model names it.
"""

KINDS = {
    "limits": "lineside.checks.limits:LimitsSettings",
    "tightening": "lineside.checks.tightening.check:TighteningSettings",
    "joint-drift": "lineside.checks.joint_drift.check:JointDriftSettings",
    "pattern": "lineside.checks.pattern.check:PatternSettings",
    "spc": "lineside.checks.spc.check:SpcSettings",
    "multivariate": "lineside.checks.multivariate.check:MultivariateSettings",
    "diagnosis": "lineside.checks.diagnosis.check:DiagnosisSettings",
    "defect": "lineside.checks.defect.check:DefectSettings",
}
