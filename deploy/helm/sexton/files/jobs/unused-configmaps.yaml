# Programs also read ConfigMaps through the API, which leaves no trace. So deleting needs an opt-in.
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: unused-configmaps
spec:
  description: Reports ConfigMaps that no pod or workload names, and deletes those that have opted in.
  params:
    namespaces: ['*']
    excludeNamespaces: [openshift, 'openshift-*', 'cattle-*', 'vmware-system-*']
    archive: false
    unusedFor: 7d  # how long one must be seen unused before it goes
  require:
    - that: duration(params.unusedFor) > duration('0')
      message: unusedFor must be a positive duration
  target:
    resources: [configmaps]
    namespaces: ${params.namespaces}
    excludeNamespaces: ${params.excludeNamespaces}
    metadataOnly: true
  triggers:
    watch: true

  related:
    # Templates count, so a workload that is scaled to zero or between runs keeps its ConfigMaps.
    users:
      resources: [pods, podtemplates, replicationcontrollers, deployments.apps, replicasets.apps,
                  statefulsets.apps, daemonsets.apps, jobs.batch, cronjobs.batch]
      namespaces: ${params.namespaces}
      byNamespace: true
      key: configMapNames(object)
      value: "true"
    optedInNamespaces:
      resources: [namespaces]
      metadataOnly: true
      when: optedIn(object, 'sexton.dev/unused-configmaps')
      key: object.metadata.name

  variables:
    # The cluster puts these in every namespace, and would put them back.
    published: object.metadata.name in ['kube-root-ca.crt', 'openshift-service-ca.crt']
    unused: "!published && size(related.users(object.metadata.namespace, object.metadata.name)) == 0"
    mayGo: >-
      optedIn(object, 'sexton.dev/unused-configmaps') || size(related.optedInNamespaces(object.metadata.namespace)) > 0
    # Helm's release records and leader locks are only ever read through the API.
    holdsState: label(object, 'owner') == 'helm' || annotation(object, 'control-plane.alpha.kubernetes.io/leader') != ''

  rules:
    # What has an owner, or is in Git, would only come back. It falls to the next rule.
    - name: expired
      when: unused && !owned(object) && !gitOpsManaged(object) && !holdsState && mayGo
      for: ${params.unusedFor}
      action:
        delete:
          archive: ${params.archive}

    - name: unused
      when: unused
      action:
        report: {}
