"""The one way out for a prediction, whether immediate, in a batch, in FHIR or explained."""
