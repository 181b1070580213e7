"""Recording a flight: every frame into a bag, and those worth labelling into a dataset."""
