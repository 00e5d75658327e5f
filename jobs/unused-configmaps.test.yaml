apiVersion: sexton.dev/v1alpha1
kind: SextonTest
given:
  at: 2027-01-10T00:00:00Z
templates:
  - &map {apiVersion: v1, kind: ConfigMap}
  - &optIn {sexton.dev/unused-configmaps: "true"}
  - &optedInShop {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: *optIn}}
cases:
  - name: all are reported, and only what has opted in goes
    watchedFor: 8d
    objects:
      - *optedInShop
      - {apiVersion: v1, kind: Namespace, metadata: {name: bank}}
      - {<<: *map, metadata: {name: by-namespace, namespace: shop}}
      - {<<: *map, metadata: {name: by-label, namespace: bank, labels: *optIn}}
      - {<<: *map, metadata: {name: by-annotation, namespace: bank, annotations: *optIn}}
      - {<<: *map, metadata: {name: plain, namespace: bank}}
    expect:
      by-namespace: act
      by-label: act
      by-annotation: act
      plain: report unused

  - name: one that has not been unused for long is only reported
    watchedFor: 6d
    objects:
      - {<<: *map, metadata: {name: recent, namespace: shop, labels: *optIn}}
    expect:
      recent: report unused

  - name: one that any pod or template names is in use
    watchedFor: 8d
    objects:
      - *optedInShop
      - {<<: *map, metadata: {name: cron, namespace: shop}}
      - apiVersion: batch/v1
        kind: CronJob
        metadata: {name: user, namespace: shop}
        spec: {jobTemplate: {spec: {template: {spec: {volumes: [{configMap: {name: cron}}]}}}}}
      - {<<: *map, metadata: {name: init, namespace: shop}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: user, namespace: shop}
        spec: {initContainers: [{envFrom: [{configMapRef: {name: init}}]}]}
      - {<<: *map, metadata: {name: projected, namespace: shop}}
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: user, namespace: shop}
        spec: {template: {spec: {volumes: [{projected: {sources: [{configMap: {name: projected}}]}}]}}}
      - {<<: *map, metadata: {name: at-zero, namespace: shop}}
      - apiVersion: apps/v1
        kind: ReplicaSet
        metadata: {name: user, namespace: shop}
        spec: {replicas: 0, template: {spec: {volumes: [{configMap: {name: at-zero}}]}}}
      - {<<: *map, metadata: {name: env, namespace: shop}}
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata: {name: user, namespace: shop}
        spec: {template: {spec: {containers: [{env: [{valueFrom: {configMapKeyRef: {name: env}}}]}]}}}
      - {<<: *map, metadata: {name: daemon, namespace: shop}}
      - apiVersion: apps/v1
        kind: DaemonSet
        metadata: {name: user, namespace: shop}
        spec: {template: {spec: {volumes: [{configMap: {name: daemon}}]}}}
      - {<<: *map, metadata: {name: batch, namespace: shop}}
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: user, namespace: shop}
        spec: {template: {spec: {volumes: [{configMap: {name: batch}}]}}}
      - {<<: *map, metadata: {name: legacy, namespace: shop}}
      - apiVersion: v1
        kind: ReplicationController
        metadata: {name: user, namespace: shop}
        spec: {template: {spec: {volumes: [{configMap: {name: legacy}}]}}}
      - {<<: *map, metadata: {name: template, namespace: shop}}
      - apiVersion: v1
        kind: PodTemplate
        metadata: {name: user, namespace: shop}
        template: {spec: {volumes: [{configMap: {name: template}}]}}
    expect:
      cron: skip
      init: skip
      projected: skip
      at-zero: skip
      env: skip
      daemon: skip
      batch: skip
      legacy: skip
      template: skip

  - name: a pod in another namespace is no user
    watchedFor: 8d
    objects:
      - {<<: *map, metadata: {name: settings, namespace: shop, labels: *optIn}}
      - apiVersion: v1
        kind: Pod
        metadata: {name: user, namespace: bank}
        spec: {volumes: [{configMap: {name: settings}}]}
    expect:
      settings: act

  - name: the cluster's CA bundles are neither reported nor deleted
    watchedFor: 8d
    objects:
      - *optedInShop
      - {<<: *map, metadata: {name: kube-root-ca.crt, namespace: shop}}
      - {<<: *map, metadata: {name: openshift-service-ca.crt, namespace: shop}}
    expect:
      kube-root-ca.crt: skip
      openshift-service-ca.crt: skip

  - name: what is managed, or holds a program's state, is only reported
    watchedFor: 8d
    objects:
      - *optedInShop
      - {<<: *map, metadata: {name: owned, namespace: shop, ownerReferences: [{kind: Kafka, name: a}]}}
      - {<<: *map, metadata: {name: flux, namespace: shop, labels: {kustomize.toolkit.fluxcd.io/name: a}}}
      - {<<: *map, metadata: {name: release, namespace: shop, labels: {owner: helm}}}
      - {<<: *map, metadata: {name: lock, namespace: shop, annotations: {control-plane.alpha.kubernetes.io/leader: a}}}
    expect:
      owned: report unused
      flux: report unused
      release: report unused
      lock: report unused

  - name: users that cannot be read are not absent
    watchedFor: 8d
    unreadable: [users]
    objects:
      - {<<: *map, metadata: {name: settings, namespace: shop, labels: *optIn}}
    expect:
      settings: hold related-unknown

  - name: the distributions' namespaces are left out
    watchedFor: 8d
    objects:
      - {<<: *map, metadata: {name: theirs, namespace: openshift-dns, labels: *optIn}}
      - {<<: *map, metadata: {name: ours, namespace: shop, labels: *optIn}}
    expect:
      theirs: skip not-selected
      ours: act

  - name: only the named namespaces are cleaned
    watchedFor: 8d
    params: {namespaces: [shop]}
    objects:
      - {<<: *map, metadata: {name: outside, namespace: bank, labels: *optIn}}
      - {<<: *map, metadata: {name: inside, namespace: shop, labels: *optIn}}
    expect:
      outside: skip not-selected
      inside: act

  - name: a Namespace's opt-in does not cover one that a program may find by its labels
    watchedFor: 8d
    objects:
      - *optedInShop
      - {<<: *map, metadata: {name: dashboard, namespace: shop, labels: {grafana_dashboard: "1"}}}
      - {<<: *map, metadata: {name: rules, namespace: shop, labels: {app: loki, loki_rule: ""}}}
      - {<<: *map, metadata: {name: lookalike, namespace: shop, labels: {app-kubernetes.io/plugin: a}}}
      - {<<: *map, metadata: {name: described, namespace: shop, labels: {app: web, app.kubernetes.io/name: web}}}
      - {<<: *map, metadata: {name: retired, namespace: shop, labels: {<<: *optIn, grafana_dashboard: "1"}}}
    expect:
      dashboard: hold found-by-label
      rules: hold found-by-label
      lookalike: hold found-by-label
      described: act
      retired: act

  - name: more labels can be declared plain
    watchedFor: 8d
    params: {plainLabels: ['example.test/*']}
    objects:
      - *optedInShop
      - {<<: *map, metadata: {name: settings, namespace: shop, labels: {example.test/team: web}}}
    expect:
      settings: act

  - name: what Helm deployed, or a deploy tool marks against deletion, is held
    watchedFor: 8d
    objects:
      - *optedInShop
      - {<<: *map, metadata: {name: chart, namespace: shop, annotations: {meta.helm.sh/release-name: shop}}}
      - {<<: *map, metadata: {name: marked, namespace: shop, labels: *optIn, annotations: {helm.sh/resource-policy: keep}}}
    expect:
      chart: hold deployed
      marked: hold never-delete

  - name: one that a halted virtual machine names is in use
    watchedFor: 8d
    objects:
      - *optedInShop
      - {<<: *map, metadata: {name: disk, namespace: shop}}
      - {<<: *map, metadata: {name: answers, namespace: shop}}
      - apiVersion: kubevirt.io/v1
        kind: VirtualMachine
        metadata: {name: desktop, namespace: shop}
        spec: {template: {spec: {volumes: [{configMap: {name: disk}}, {sysprep: {configMap: {name: answers}}}, {emptyDisk: {}}]}}}
    expect:
      disk: skip
      answers: skip
