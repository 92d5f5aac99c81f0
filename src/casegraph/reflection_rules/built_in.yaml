# A built-in rule that has changed counts its versions from 100. Lower numbers are left to those
# who override it, because a stored reflection names its rule only by id and version.
- id: data_gap
  version: 100
  description: The metric that a decision had an expectation of is more than 15% from it.
  when: deviation > 0.15 and expected_metric
  suggestion: >-
    After "{decision}", {metric} was {value} where {expected} was expected.
    Check the data and assumptions behind that expectation.
  severity: 0.7
  examples:
    fires:
      - {expected: 99.5, value: 80}
      - {expected: -100, value: -80}
      - {expected: 0, value: 3}
    silent:
      - {expected: 1, value: 0.85}
      - {expected: -100, value: -110}
      - {expected: 0, value: 0}
      - {value: 80}
      - {expected: 99.5, value: 80, expected_metric: false}

- id: fault_tolerance
  version: 100
  description: Failed API calls are more than 30% of the decision's evidence.
  when: api_failure_rate > 0.3 and earlier_outcomes == 0
  suggestion: >-
    {api_failure_rate:.0%} of the evidence for "{decision}" was failed API calls.
    Retry them or use another source before deciding.
  severity: 0.6
  examples:
    fires:
      - evidence: [{source_type: api, status: failed}, {source_type: api}, {source_type: log}]
    silent:
      - evidence: [{source_type: api, status: failed}, {source_type: api}, {}, {}]
      - evidence: [{source_type: log, status: failed}]
      - evidence: []
      - {evidence: [{source_type: api, status: failed}], earlier_outcomes: 1}

- id: weak_evidence
  version: 100
  description: An episode's first action to fail was taken before anything was checked or cited.
  # A task's evidence reaches its episode only when it ends, so its actions cannot be judged.
  when: >-
    new_failure and groundwork == 0 and failed_actions == 0
    and (metric ?? '') != 'action_confirmation'
  suggestion: '"{decision}" was decided on weak evidence or none, and failed. Gather some first.'
  severity: 0.3
  examples:
    fires:
      - {success: false, evidence: []}
      - {success: false, evidence: [{relevance: 0.2}, {relevance: 0.9, status: failed}]}
    silent:
      - {success: false, evidence: [{relevance: 0.5}]}
      - {success: true, evidence: []}
      - {success: false, groundwork: 1}
      - {success: false, failed_actions: 1}
      - {success: false, metric: action_confirmation}

- id: repeated_failure
  version: 100
  description: An action that had already failed in this episode failed again.
  when: new_failure and earlier_failures > 0
  suggestion: '"{decision}" was repeated after it had failed, and failed again. Try something else.'
  severity: 0.8
  examples:
    fires:
      - {success: false, earlier_failures: 1}
    silent:
      - {success: false, earlier_failures: 0}
      - {success: true, earlier_failures: 1}
      - {success: false, earlier_failures: 1, new_failure: false}

- id: failed_precedent
  version: 100
  description: >-
    An action that mostly failed in similar confirmed episodes was taken,
    and is not known to have worked.
  when: >-
    not (success ?? false) and earlier_outcomes == 0 and (earlier_failures ?? 0) == 0
    and confirmed_failures > 0
  suggestion: '"{decision}" had already failed in similar incidents. Read the precedents first.'
  severity: 0.7
  examples:
    fires:
      - {success: false, confirmed_failures: 2}
      - {confirmed_failures: 1}
    silent:
      - {success: false, confirmed_failures: 0, failed_precedents: 3}
      - {success: true, confirmed_failures: 2}
      - {success: false, confirmed_failures: 2, earlier_failures: 1}

- id: misdiagnosis
  description: The confirmed cause differs from the one proposed.
  on: resolve
  when: proposed.as_lower != cause.as_lower
  suggestion: This was taken for "{proposed}" but was "{cause}". Rule that out first.
  severity: 0.8
  examples:
    fires:
      - {proposed: cavitation, cause: sensor drift}
    silent:
      - {proposed: Sensor drift, cause: sensor drift}
      - {cause: sensor drift}

- id: unconfirmed_action
  description: A task's action did not bring about the expected state, or was not confirmed in time.
  when: metric == 'action_confirmation' and success == false
  suggestion: '"{decision}" did not take effect: {value}. Check the state before relying on it.'
  severity: 0.8
  examples:
    fires:
      - {metric: action_confirmation, value: not confirmed within 30 s, success: false}
    silent:
      - {metric: action_confirmation, value: as expected, success: true}
      - {metric: pressure, value: 2, success: false}
