"""The matrix instructions of each vendor, and the forms in which they take their operands."""
