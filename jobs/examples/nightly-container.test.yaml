apiVersion: sexton.dev/v1alpha1
kind: SextonTest
given:
  at: 2027-01-10T01:00:00Z
cases:
  - name: a slot starts the container
    expect:
      backup: {verdict: act, action: createJob}

  - name: a slot starts it only once
    sent: {backup: succeeded}
    expect:
      backup: skip unchanged

  - name: a failed container is not started again for the same slot
    sent: {backup: failed}
    expect:
      backup: hold container-failed

  - name: the next slot starts it again, also after a failure
    sent: {backup: {outcome: failed, ago: 24h, older: true}}
    expect:
      backup: act
