"""The graph of units as one SQL `SELECT`, built and quoted by sqlglot.

| module | job |
|---|---|
| `ports` | the plain description of the inputs and outputs that a caller gives |
| `lowering`, `chains`, `negations` | one graph from the table's cells to the result columns |
| `cells`, `folding` | how a cell is read, and how a code becomes text again |
| `lookups` | constant tables, such as a category's codes or the rows of a table file |
| `texts` | tests of a text, and values as parts of one |
| `expressions`, `dialects` | each kind of unit in SQL, and what differs among the engines |
| `schedule` | which units become columns, and in which step |
| `query` | the steps, joined to the table |
"""
