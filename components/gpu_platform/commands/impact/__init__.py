"""What a change will disturb: preview -> changes with verdicts -> the nodes and pods they reach -> a report."""
