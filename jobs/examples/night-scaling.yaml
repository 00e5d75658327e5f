# Scales Deployments to zero at night, and back in the morning. See docs/cookbook.md.
# Try it: kubectl label deployment NAME examples.sexton.dev/night-scaling=true
apiVersion: v1
kind: List
items:
  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata:
      name: scale-down
    spec:
      description: Records the size of each Deployment that has opted in, and scales it to zero.
      params: {schedule: "0 20 * * *", timeZone: UTC}
      target: &target
        resources: [deployments.apps]
        labelSelector:
          matchLabels: {examples.sexton.dev/night-scaling: "true"}
      triggers:
        schedule: ${params.schedule}
        timeZone: ${params.timeZone}
        startingDeadline: 10h  # shorter than the night, so that a missed slot stops nothing by day
      rules:
        # One patch does both, so the size cannot be lost.
        - name: down
          when: object.spec.replicas > 0
          action:
            patch:
              merge: >-
                {'metadata': {'annotations': {'examples.sexton.dev/day-replicas': string(object.spec.replicas)}},
                 'spec': {'replicas': 0}}

  - apiVersion: sexton.dev/v1alpha1
    kind: SextonJob
    metadata:
      name: scale-up
    spec:
      description: Gives each Deployment that was scaled down for the night its earlier size.
      params: {schedule: "0 7 * * *", timeZone: UTC}
      target: *target
      triggers:
        schedule: ${params.schedule}
        timeZone: ${params.timeZone}
      variables:
        recorded: annotation(object, 'examples.sexton.dev/day-replicas')
      rules:
        # A Deployment that somebody made larger during the night stays so.
        - name: up
          when: recorded != ''
          action:
            patch:
              merge: >-
                {'metadata': {'annotations': {'examples.sexton.dev/day-replicas': null}},
                 'spec': {'replicas': math.greatest(int(recorded), object.spec.replicas)}}
