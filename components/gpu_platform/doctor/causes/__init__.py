"""What a stuck node can suffer from, and the words in logs and events that give each cause away."""
