- id: data_gap
  description: The outcome is more than 15% from the expected value.
  when: deviation > 0.15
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

- id: fault_tolerance
  description: Failed API calls are more than 30% of the decision's evidence.
  when: api_failure_rate > 0.3
  suggestion: >-
    {api_failure_rate:.0%} of the evidence for "{decision}" was failed API calls.
    Retry them or use another source before deciding.
  severity: 0.6
  examples:
    fires:
      - evidence: [{source_type: api, status: failed}, {source_type: api}, {source_type: log}]
    silent:
      - evidence: [{source_type: api, status: failed}, {source_type: api}, {source_type: log}, {source_type: log}]
      - evidence: [{source_type: log, status: failed}]
      - evidence: []

- id: weak_evidence
  description: A decision rests on no evidence, or on none with a relevance of 0.5 or more.
  when: best_relevance < 0.5 and decision_type != 'opening'
  suggestion: '"{decision}" was decided on weak evidence or none. Gather some first.'
  severity: 0.3
  examples:
    fires:
      - {decision_type: action, evidence: []}
      - {decision_type: action, evidence: [{relevance: 0.2}, {relevance: 0.9, status: failed}]}
    silent:
      - {decision_type: action, evidence: [{relevance: 0.5}]}
      - {decision_type: opening, evidence: []}

- id: repeated_failure
  description: An action that had already failed in this episode failed again.
  when: success == false and earlier_failures > 0
  suggestion: '"{decision}" was repeated after it had failed, and failed again. Try something else.'
  severity: 0.8
  examples:
    fires:
      - {success: false, earlier_failures: 1}
    silent:
      - {success: false, earlier_failures: 0}
      - {success: true, earlier_failures: 1}

- id: failed_precedent
  description: An action that had failed in similar episodes was taken, and is not known to have worked.
  when: not (success ?? false) and failed_precedents > 0
  suggestion: '"{decision}" had already failed in {failed_precedents} similar episode(s). Read the precedents first.'
  severity: 0.7
  examples:
    fires:
      - {success: false, failed_precedents: 2}
      - {failed_precedents: 1}
    silent:
      - {success: false, failed_precedents: 0}
      - {success: true, failed_precedents: 2}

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
      - {decision: close V-3, metric: action_confirmation, value: not confirmed within 30 s, success: false}
    silent:
      - {metric: action_confirmation, value: as expected, success: true}
      - {metric: pressure, value: 2, success: false}
