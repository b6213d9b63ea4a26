"""Reading and validating settings, whatever their subject."""
