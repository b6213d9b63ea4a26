"""The Pulumi side: components that turn a plan into resources. Nothing else imports Pulumi."""
