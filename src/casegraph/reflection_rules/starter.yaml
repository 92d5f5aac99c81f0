# yaml-language-server: $schema=rule.schema.json
id: RULE_ID
version: 1                # raise it whenever the rule's behaviour changes
description: An action failed at high load.
on: outcome               # or: resolve
scenes: []                # empty means every scene

# A rule-engine expression. `casegraph rules variables` lists what it can see.
# If it needs a value that is missing, the rule is skipped and counted.
when: success == false and conditions.load > 0.9

tag_type: RULE_ID
suggestion: '"{decision}" failed at {conditions.load:.0%} load. Shed load first.'
severity: 0.5             # from 0 to 1; the weight of the TRIGGERS edge
state: active             # shadow: counted, but teaches nothing; retired: off, and its lessons are withdrawn

# `casegraph rules test` runs these, and `casegraph rules apply` refuses a rule that fails them.
examples:
  fires:
    - {success: false, conditions: {load: 0.95}}
  silent:
    - {success: false, conditions: {load: 0.65}}
    - {success: true, conditions: {load: 0.95}}
