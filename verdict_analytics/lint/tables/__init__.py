"""Gaps, overlaps and unreachable rules of decision tables.

`axis` cuts each column's values into segments that no cell tells apart, so that a cell is a set of segments and a rule
is a box. `boxes` answers questions about boxes, `layout` turns a table into them, and `check` writes the findings.
Sets of segments and sets of rules are both held as the bits of an integer.
"""
