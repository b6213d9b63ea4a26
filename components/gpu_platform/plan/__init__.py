"""From a stack's settings to checked steps. It needs neither Pulumi nor a cluster."""
