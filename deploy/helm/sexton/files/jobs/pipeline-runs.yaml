apiVersion: sexton.dev/v1alpha1
kind: SextonJob
metadata:
  name: pipeline-runs
spec:
  description: Keeps the newest finished Tekton and Argo runs of each pipeline.
  params:
    keep: 5
    minAge: 1h  # after a run ends, so that whoever waits for it can read the result
    namespaces: ['*']
    excludeNamespaces: [openshift, 'openshift-*', 'cattle-*', 'vmware-system-*']
    archive: false
  require:
    - that: params.keep >= 1
      message: keep must be at least 1
    - that: duration(params.minAge) >= duration('0')
      message: minAge must be a duration, and not negative
  target:
    resources: [pipelineruns.tekton.dev, workflows.argoproj.io]
    optional: true
    namespaces: ${params.namespaces}
    excludeNamespaces: ${params.excludeNamespaces}
  triggers:
    schedule: "@hourly"
    onStart: true

  variables:
    tekton: object.kind == 'PipelineRun'
    finished: >-
      tekton ? condition(object, 'Succeeded').optMap(c, c.status).orValue('') in ['True', 'False']
             : label(object, 'workflows.argoproj.io/completed') == 'true'
    # The first that is known. Tekton may label an inline pipeline with the run's own name, which groups nothing.
    pipeline: >-
      [label(object, 'tekton.dev/pipeline'),
       object.?spec.workflowTemplateRef.name.orValue(''),
       label(object, 'workflows.argoproj.io/workflow-template'),
       object.metadata.?generateName.orValue('')]
      .filter(name, name != '' && name != object.metadata.name).first().orValue(object.metadata.name)

  rules:
    # An owner, such as a CronWorkflow or a parent run, keeps its own history.
    - name: surplus
      when: finished && !owned(object)
      due: "timestamp(tekton ? object.status.completionTime : object.status.finishedAt) + duration(params.minAge)"
      keep:
        newest: ${params.keep}
        groupBy: pipeline
      unless:
        # Argo has yet to copy it to its database.
        - reason: archive-pending
          when: label(object, 'workflows.argoproj.io/workflow-archiving-status') == 'Pending'
        # It would come back, and run again. A run with a generated name has only inherited its Pipeline's marks.
        - reason: gitops
          when: gitOpsManaged(object) && !has(object.metadata.generateName)
      action:
        delete:
          archive: ${params.archive}
