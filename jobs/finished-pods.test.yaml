apiVersion: sexton.dev/v1alpha1
kind: SextonTest
given:
  at: 2027-01-10T00:00:00Z
templates:
  - &old 2026-12-01T00:00:00Z
  - &pod {apiVersion: v1, kind: Pod}
  - &succeeded {<<: *pod, status: {phase: Succeeded}}
  - &failed {<<: *pod, status: {phase: Failed}}
  - &evicted {<<: *pod, status: {phase: Failed, reason: Evicted}}
  - &lately [{state: {terminated: {finishedAt: 2027-01-09T12:00:00Z}}}, {state: {terminated: {finishedAt: null}}}]
  - &unready [{type: Ready, status: "False", lastTransitionTime: 2027-01-09T18:00:00Z}]
cases:
  - name: old finished pods go, and unfinished ones stay
    objects:
      - {<<: *succeeded, metadata: {name: succeeded, namespace: shop, creationTimestamp: *old}}
      - {<<: *failed, metadata: {name: failed, namespace: shop, creationTimestamp: *old}}
      - {<<: *evicted, metadata: {name: evicted, namespace: shop, creationTimestamp: *old}}
      - {<<: *pod, metadata: {name: running, namespace: shop, creationTimestamp: *old}, status: {phase: Running}}
      - {<<: *pod, metadata: {name: being-evicted, namespace: shop, creationTimestamp: *old}, status: {phase: Running, reason: Evicted}}
      - {<<: *pod, metadata: {name: no-status, namespace: shop, creationTimestamp: *old}}
    expect:
      succeeded: {verdict: act, rule: succeeded}
      failed: {verdict: act, rule: failed}
      evicted: {verdict: act, rule: evicted}
      running: skip
      being-evicted: skip
      no-status: skip

  - name: a pod is aged by its outcome, from its last sign of life
    objects:
      - {<<: *pod, metadata: {name: succeeded, namespace: shop, creationTimestamp: *old}, status: {phase: Succeeded, containerStatuses: *lately}}
      - {<<: *pod, metadata: {name: failed, namespace: shop, creationTimestamp: *old}, status: {phase: Failed, initContainerStatuses: *lately}}
      - {<<: *pod, metadata: {name: evicted, namespace: shop, creationTimestamp: *old}, status: {phase: Failed, reason: Evicted, conditions: *unready}}
    expect:
      succeeded: {verdict: wait, due: 2027-01-10T12:00:00Z}
      failed: {verdict: wait, due: 2027-01-16T12:00:00Z}
      evicted: {verdict: wait, due: 2027-01-10T18:00:00Z}

  - name: an evicted pod has only its own age
    params: {evictedAge: 60d}
    objects:
      - {<<: *evicted, metadata: {name: evicted, namespace: shop, creationTimestamp: *old}}
    expect:
      evicted: {verdict: wait, due: 2027-01-30T00:00:00Z}

  - name: what a Job or a GitOps tool manages is held
    objects:
      - {<<: *succeeded, metadata: {name: succeeded-job, namespace: shop, creationTimestamp: *old, ownerReferences: [{kind: Job, name: a}]}}
      - {<<: *succeeded, metadata: {name: succeeded-flux, namespace: shop, creationTimestamp: *old, labels: {kustomize.toolkit.fluxcd.io/name: a}}}
      - {<<: *failed, metadata: {name: failed-job, namespace: shop, creationTimestamp: *old, ownerReferences: [{kind: Job, name: a}]}}
      - {<<: *failed, metadata: {name: failed-flux, namespace: shop, creationTimestamp: *old, labels: {kustomize.toolkit.fluxcd.io/name: a}}}
      - {<<: *evicted, metadata: {name: evicted-job, namespace: shop, creationTimestamp: *old, ownerReferences: [{kind: Job, name: a}]}}
      - {<<: *evicted, metadata: {name: evicted-flux, namespace: shop, creationTimestamp: *old, labels: {kustomize.toolkit.fluxcd.io/name: a}}}
    expect:
      succeeded-job: hold owned
      succeeded-flux: hold gitops
      failed-job: hold owned
      failed-flux: hold gitops
      evicted-job: hold owned
      evicted-flux: hold gitops

  - name: a ReplicaSet's evicted pod goes, even with an inherited GitOps mark
    objects:
      - <<: *evicted
        metadata:
          name: web
          namespace: shop
          creationTimestamp: *old
          ownerReferences: [{kind: ReplicaSet, name: a}]
          annotations: {argocd.argoproj.io/tracking-id: a}
    expect:
      web: act

  - name: the distributions' namespaces are left out
    objects:
      - {<<: *succeeded, metadata: {name: theirs, namespace: openshift-dns, creationTimestamp: *old}}
      - {<<: *succeeded, metadata: {name: ours, namespace: shop, creationTimestamp: *old}}
    expect:
      theirs: skip not-selected
      ours: act

  - name: only the named namespaces are cleaned
    params: {namespaces: [shop]}
    objects:
      - {<<: *succeeded, metadata: {name: outside, namespace: bank, creationTimestamp: *old}}
      - {<<: *succeeded, metadata: {name: inside, namespace: shop, creationTimestamp: *old}}
    expect:
      outside: skip not-selected
      inside: act

  - name: a pod that Helm deployed is held, but not a hook, nor one that inherited the marks
    objects:
      - {<<: *succeeded, metadata: &helm {name: succeeded, namespace: shop, creationTimestamp: *old, annotations: {meta.helm.sh/release-name: shop}}}
      - {<<: *failed, metadata: {<<: *helm, name: failed}}
      - {<<: *evicted, metadata: {<<: *helm, name: evicted}}
      - {<<: *succeeded, metadata: {<<: *helm, name: hook, labels: {app.kubernetes.io/instance: shop}, annotations: {helm.sh/hook: test}}}
      - {<<: *evicted, metadata: {<<: *helm, name: replica, ownerReferences: [{kind: ReplicaSet, name: a}]}}
    expect: {succeeded: hold deployed, failed: hold deployed, evicted: hold deployed, hook: act, replica: act}

  - name: a deploy tool's mark against deletion holds
    objects:
      - {<<: *succeeded, metadata: &marked {name: succeeded, namespace: shop, creationTimestamp: *old, annotations: {helm.sh/resource-policy: keep}}}
      - {<<: *failed, metadata: {<<: *marked, name: failed}}
      - {<<: *evicted, metadata: {<<: *marked, name: evicted}}
    expect: {succeeded: hold never-delete, failed: hold never-delete, evicted: hold never-delete}
