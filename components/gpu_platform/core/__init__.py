"""What every chart is described with: findings, settings, values, steps, and the Part and Chart types."""
