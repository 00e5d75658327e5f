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

  - name: what the next deploy would run again is held
    objects:
      - {<<: *succeeded, metadata: {name: helm, namespace: shop, annotations: {meta.helm.sh/release-name: shop}}}
      - {<<: *succeeded, metadata: {name: fleet, namespace: shop, labels: {objectset.rio.cattle.io/hash: a1}}}
      - {<<: *succeeded, metadata: {name: argo-label, namespace: shop, labels: {app.kubernetes.io/instance: shop}}}
      - {<<: *succeeded, metadata: {name: config-sync, namespace: shop, annotations: {configmanagement.gke.io/managed: enabled}}}
      - {<<: *succeeded, metadata: {name: let-go, namespace: shop, annotations: {configmanagement.gke.io/managed: disabled}}}
      - {<<: *failed, metadata: {name: failed-helm, namespace: shop, annotations: {meta.helm.sh/release-name: shop}}}
    expect:
      helm: hold deployed
      fleet: hold deployed
      argo-label: hold deployed
      config-sync: hold gitops
      let-go: act
      failed-helm: hold deployed

  - name: a hook goes, since it runs at each deploy anyway
    objects:
      - {<<: *succeeded, metadata: {name: helm, namespace: shop, labels: &instance {app.kubernetes.io/instance: shop}, annotations: {helm.sh/hook: pre-upgrade}}}
      - {<<: *succeeded, metadata: {name: fleet, namespace: shop, labels: {objectset.rio.cattle.io/hash: a1}, annotations: {helm.sh/hook: post-install}}}
      - {<<: *succeeded, metadata: {name: argo, namespace: shop, labels: *instance, annotations: {argocd.argoproj.io/hook: PreSync}}}
      - {<<: *succeeded, metadata: {name: no-hook, namespace: shop, labels: *instance, annotations: {argocd.argoproj.io/hook: Skip}}}
    expect: {helm: act, fleet: act, argo: act, no-hook: hold deployed}

  - name: each deploy tool's mark against deletion holds, even on a hook
    objects:
      - {<<: *succeeded, metadata: {name: helm, namespace: shop, annotations: {helm.sh/resource-policy: keep, helm.sh/hook: pre-install}}}
      - {<<: *succeeded, metadata: {name: helm-loosely, namespace: shop, annotations: {helm.sh/resource-policy: 'Keep '}}}
      - {<<: *succeeded, metadata: {name: argo-delete, namespace: shop, annotations: {argocd.argoproj.io/sync-options: Delete=false}}}
      - {<<: *succeeded, metadata: {name: argo-prune, namespace: shop, annotations: {argocd.argoproj.io/sync-options: 'Replace=true, Prune=false'}}}
      - {<<: *succeeded, metadata: {name: argo-confirm, namespace: shop, annotations: {argocd.argoproj.io/sync-options: Prune=confirm}}}
      - {<<: *succeeded, metadata: {name: flux-label, namespace: shop, labels: {kustomize.toolkit.fluxcd.io/prune: disabled}}}
      - {<<: *succeeded, metadata: {name: config-sync, namespace: shop, annotations: {client.lifecycle.config.k8s.io/deletion: detach}}}
      - {<<: *failed, metadata: {name: flux, namespace: shop, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}
      - {<<: *succeeded, metadata: {name: other-options, namespace: shop, annotations: {argocd.argoproj.io/sync-options: 'PruneLast=false,Validate=false'}}}
    expect:
      helm: hold never-delete
      helm-loosely: hold never-delete
      argo-delete: hold never-delete
      argo-prune: hold never-delete
      argo-confirm: hold never-delete
      flux-label: hold never-delete
      config-sync: hold never-delete
      flux: hold never-delete
      other-options: act
