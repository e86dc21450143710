"""One module for each user workflow, and the steps that workflows share."""
