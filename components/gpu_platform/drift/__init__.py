"""How a cluster differs from its stack. `drift`, `doctor` and `up` all ask here."""
