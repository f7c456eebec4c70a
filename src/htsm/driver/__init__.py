"""The driver: a language model at the controls, in the model role."""
