"""The case table: a row per trace, with its inputs and each decision's result. See docs/reference/format.md."""
