# Warns in Slack before a preview Namespace expires, and deletes it a day after the warning arrived. See docs/cookbook.md.
apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata: {name: previews}
spec:
  params: {lifetime: 3d, notice: 1d}
  target: {resources: [namespaces], labelSelector: {matchLabels: {examples.sexton.dev/preview: "true"}}}
  triggers: {watch: true}
  variables:
    deployed: object.metadata.?annotations['examples.sexton.dev/deployed'].orValue(object.metadata.creationTimestamp)
    expiry: timestamp(deployed) + duration(params.lifetime)
    warning: "'The preview ' + object.metadata.name + ' will be deleted in ' + params.notice + ', unless it is deployed again.'"
    # Anybody may write a title. Escaping stops <!channel> and <URL|text>, and `verbatim` stops @here and bare URLs.
    title: annotation(object, 'examples.sexton.dev/title').find('.{0,200}').replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')
  rules:
    - name: warn
      when: "!has(object.metadata.deletionTimestamp)"
      due: expiry - duration(params.notice)
      again: expiry
      action:
        webhook:
          urlFrom: {secret: {namespace: sexton, name: slack, key: url}}
          body: >-
            {'text': warning, 'blocks': [{'type': 'section', 'text': {'type': 'mrkdwn', 'verbatim': true, 'text': warning + '\n' + title}}]}
    - name: expired
      when: "true"
      due: expiry
      after: {rule: warn, wait: "${params.notice}"}
      event: true
      action: {delete: {}}
