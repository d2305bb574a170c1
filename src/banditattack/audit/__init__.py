"""Audit whether the attack would work on a real experiment's bandit."""

from banditattack.audit.analysis import audit
from banditattack.audit.readers.results import EXAMPLE, Results, read_results
from banditattack.audit.report.rendering import Report
from banditattack.audit.settings import Settings

__all__ = ["EXAMPLE", "Report", "Results", "Settings", "audit", "read_results"]
