"""The intermediate representation: a graph of units, and the circuit that names its parts."""
