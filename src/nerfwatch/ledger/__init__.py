"""Our own records, and other tools' results in the same tidy form."""
