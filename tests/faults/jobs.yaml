# The run fills in the words in capitals.
kind: List
apiVersion: v1
items:
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: swept}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector: {matchLabels: {role: swept}}
      triggers: &sweep {schedule: "@every 2s", onStart: true}
      limits: &limits {rate: RATE, concurrency: CONCURRENCY, pageSize: 5, approveAbove: unlimited}
      rules:
        - name: done
          when: object.spec.done
          due: timestamp(object.spec.at)
          action: {delete: {archive: true}}
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: watched}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector:
          matchExpressions: [{key: role, operator: In, values: [watched, capped]}]
      triggers: &watch {watch: true}
      limits: *limits
      related:
        guards:
          resources: [configmaps]
          namespaces: [NAMESPACE]
          key: object.metadata.name
      rules:
        - name: capped
          when: object.spec.done && object.metadata.labels.role == 'capped'
          due: timestamp(object.spec.at)
          maxActions: {count: CAP, per: 1h}
          action: {delete: {}}
        - name: done
          when: object.spec.done && object.metadata.labels.role == 'watched'
          due: timestamp(object.spec.at)
          unless:
            - reason: guarded
              when: size(related.guards(object.metadata.name)) > 0
          action: {delete: {}}
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: fired}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector: {matchLabels: {role: fired}}
      triggers: *watch
      limits: *limits
      rules:
        - name: done
          when: object.spec.done
          due: timestamp(object.spec.at)
          action:
            createJob:
              maxRunning: 1000
              template: &work
                spec:
                  template:
                    spec:
                      restartPolicy: Never
                      containers: [{name: work, image: work}]
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: timed}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector: {matchLabels: {role: timed}}
      triggers: *watch
      limits: *limits
      rules:
        - name: done
          when: object.spec.done
          due: timestamp(object.spec.at)
          for: PERIOD
          action: {delete: {archive: true}}
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: asked}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector: {matchLabels: {role: asked}}
      triggers: *TRIGGER
      limits: *limits
      lookups:
        inventory:
          url: INVENTORY
          query: {name: object.metadata.name, uid: object.metadata.uid}
          timeout: TIMEOUT
          refresh: REFRESH
          maxBytes: LARGEST
      rules:
        - name: done
          when: object.spec.done && !lookups.inventory.inUse
          due: timestamp(object.spec.at)
          action: {delete: {}}
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: ranked}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector: {matchLabels: {role: ranked}}
      triggers: *TRIGGER
      limits: *limits
      rules:
        - name: done
          when: object.spec.done
          due: timestamp(object.spec.at)
          keep:
            newest: NEWEST
            groupBy: object.metadata.name.split('-')[1]
            orderBy: object.spec.order
          action: {delete: {}}
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: paused}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector: {matchLabels: {role: paused}}
      triggers: *TRIGGER
      limits: *limits
      rules:
        - name: done
          when: object.spec.done
          action: {delete: {}}
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: slotted}
    spec:
      triggers: {schedule: "@every 1s"}
      limits: *limits
      rules:
        - name: run
          action:
            createJob: {namespace: NAMESPACE, template: *work}
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: repeated}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector: {matchLabels: {role: repeated}}
      triggers: *TRIGGER
      limits: *limits
      rules:
        - name: run
          when: object.spec.done
          again: object.spec.edition
          action:
            createJob:
              env: {EDITION: object.spec.edition}
              template: *work
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata: {name: warned}
    spec:
      target:
        resources: [widgets.GROUP]
        namespaces: [NAMESPACE]
        labelSelector: {matchLabels: {role: warned}}
      triggers: *TRIGGER
      limits: *limits
      rules:
        - name: warn
          when: object.spec.done
          again: object.spec.edition
          action:
            webhook:
              url: RECEIVER
              body: "{'name': object.metadata.name, 'uid': object.metadata.uid, 'edition': object.spec.edition}"
              timeout: TIMEOUT
        - name: done
          when: object.spec.done
          after: {rule: warn, wait: WAIT}
          action: {delete: {}}
