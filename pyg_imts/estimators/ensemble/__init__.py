"""The models inside `Classifier`, and how they are fitted and blended."""
