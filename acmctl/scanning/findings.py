"""The name by which checkout/__init__.py still imports a finding."""

from acmctl.base.findings import Finding

ScanFinding = Finding
