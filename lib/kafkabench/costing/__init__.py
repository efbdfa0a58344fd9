"""The monthly bill of the cluster that a target needs. docs/bill.md has the formulas."""
