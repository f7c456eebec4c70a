"""How often a real model turns plain words into the right change.

docs/reference/model-benchmark.md has the method.

tasks      what a task is
snips      crowd-written requests for a new object
refunds    mail to the refund desk of examples/
orders     an operator's requests: several steps, questions, refusals and small talk
attempts   putting a task to the driver, and reading what changed from the journal
baseline   plain structured output, with the driver's examples
scoring    judging an attempt, and adding up
"""
