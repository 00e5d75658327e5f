# Try it: sexton run cloud-event.yaml --set url=http://localhost:9000/ --allow-host localhost:9000
# and then: kubectl label pod NAME examples.sexton.dev/announce=true
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: cloud-event
spec:
  description: Posts a CloudEvent when a Pod that asks for it has failed.
  params:
    url: https://events.example.com/  # its host and port must be given to --allow-host
  target:
    resources: [pods]
    labelSelector:
      matchLabels: {examples.sexton.dev/announce: "true"}
  triggers:
    watch: true
  rules:
    - name: failed
      when: object.?status.phase.orValue('') == 'Failed'
      action:
        cloudEvent:
          url: ${params.url}
          type: com.example.pod.failed
          data: "{'pod': object.metadata.name, 'reason': object.status.?reason.orValue('')}"
