apiVersion: sexton.dev/v1alpha1
kind: SextonTest
given:
  at: 2027-01-10T00:00:00Z
  objects:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: report, namespace: shop, labels: {examples.sexton.dev/archive-then-delete: "true"}}
cases:
  - name: only a ConfigMap with the label gets a Job
    objects:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: shop}}
    expect:
      report: {verdict: act, rule: archive}
      other: skip not-selected

  - name: it stays while the Job runs
    sent: {archive: running}
    expect:
      report: skip unchanged

  - name: it stays if the Job has failed
    sent: {archive: failed}
    expect:
      report: hold container-failed

  - name: it is deleted once the Job has succeeded
    sent: {archive: succeeded}
    expect:
      report: {verdict: act, rule: archived, action: delete}
