apiVersion: sexton.dev/v1alpha1
kind: SextonTest
given:
  at: 2027-01-10T00:00:00Z
templates:
  - &old 2026-12-01T00:00:00Z
  - &lately 2027-01-09T12:00:00Z
  - &job {apiVersion: batch/v1, kind: Job, spec: {}}
  - &succeeded {<<: *job, status: {conditions: [{type: Complete, status: "True", lastTransitionTime: *old}]}}
  - &failed {<<: *job, status: {conditions: [{type: Failed, status: "True", lastTransitionTime: *old}]}}
cases:
  - name: old finished Jobs go, and unfinished ones stay
    objects:
      - {<<: *succeeded, metadata: {name: succeeded, namespace: shop}}
      - {<<: *failed, metadata: {name: failed, namespace: shop}}
      - {<<: *job, metadata: {name: running, namespace: shop, creationTimestamp: *old}}
      - {<<: *job, metadata: {name: stopping, namespace: shop}, status: {conditions: [{type: FailureTarget, status: "True", lastTransitionTime: *old}]}}
      - {<<: *job, metadata: {name: not-failed, namespace: shop}, status: {conditions: [{type: Failed, status: "False", lastTransitionTime: *old}]}}
    expect:
      succeeded: {verdict: act, rule: succeeded}
      failed: {verdict: act, rule: failed}
      running: skip
      stopping: skip
      not-failed: skip

  - name: a Job is aged from its condition, since a failed one has no completionTime
    objects:
      - {<<: *job, metadata: {name: succeeded, namespace: shop, creationTimestamp: *old},
         status: {conditions: [{type: Complete, status: "True", lastTransitionTime: *lately}]}}
      - {<<: *job, metadata: {name: failed, namespace: shop, creationTimestamp: *old},
         status: {conditions: [{type: Failed, status: "True", lastTransitionTime: *lately}]}}
    expect:
      succeeded: {verdict: wait, due: 2027-01-10T12:00:00Z}
      failed: {verdict: wait, due: 2027-01-16T12:00:00Z}

  - name: what a CronJob, Argo CD, Flux or its own TTL manages is held
    objects:
      - {<<: *succeeded, metadata: {name: succeeded-cron, namespace: shop, ownerReferences: [{kind: CronJob, name: a}]}}
      - {<<: *succeeded, metadata: {name: succeeded-argo, namespace: shop, annotations: {argocd.argoproj.io/tracking-id: a}}}
      - {<<: *succeeded, metadata: {name: succeeded-flux, namespace: shop, labels: {kustomize.toolkit.fluxcd.io/name: a}}}
      - {<<: *succeeded, metadata: {name: succeeded-ttl, namespace: shop}, spec: {ttlSecondsAfterFinished: 9000000}}
      - {<<: *failed, metadata: {name: failed-cron, namespace: shop, ownerReferences: [{kind: CronJob, name: a}]}}
      - {<<: *failed, metadata: {name: failed-argo, namespace: shop, annotations: {argocd.argoproj.io/tracking-id: a}}}
      - {<<: *failed, metadata: {name: failed-flux, namespace: shop, labels: {kustomize.toolkit.fluxcd.io/name: a}}}
      - {<<: *failed, metadata: {name: failed-ttl, namespace: shop}, spec: {ttlSecondsAfterFinished: 9000000}}
    expect:
      succeeded-cron: hold owned
      succeeded-argo: hold gitops
      succeeded-flux: hold gitops
      succeeded-ttl: hold own-ttl
      failed-cron: hold owned
      failed-argo: hold gitops
      failed-flux: hold gitops
      failed-ttl: hold own-ttl

  - name: the distributions' namespaces are left out
    objects:
      - {<<: *succeeded, metadata: {name: theirs, namespace: openshift-dns}}
      - {<<: *succeeded, metadata: {name: ours, namespace: shop}}
    expect:
      theirs: skip not-selected
      ours: act

  - name: only the named namespaces are cleaned
    params: {namespaces: [shop]}
    objects:
      - {<<: *succeeded, metadata: {name: outside, namespace: bank}}
      - {<<: *succeeded, metadata: {name: inside, namespace: shop}}
    expect:
      outside: skip not-selected
      inside: act
