# Alerts for one install of Sexton. The runbooks are in docs/alerts.md.
#
# Every selector starts with the same two matchers; replace them with those of your install.
# Only the leader exports a job's gauges, so the rules read them over five minutes and across
# replicas. That spans a fail-over, and `for` is longer, so that one bad scrape fires nothing.
groups:
  - name: sexton
    rules:
      - alert: SextonNoLeader
        expr: |
          max by (namespace, job) (leader_election_master_status{namespace="sexton",job="sexton"}) == 0
          or max by (namespace, job) (absent(leader_election_master_status{namespace="sexton",job="sexton"}))
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No replica leads, so no job runs."
          runbook: docs/alerts.md#sextonnoleader

      - alert: SextonTwoLeaders
        # During a fail-over, the old and the new leader can both be seen for a scrape or two.
        expr: |
          sum by (namespace, job, name) (leader_election_master_status{namespace="sexton",job="sexton"}) > 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "More than one replica claims the Lease {{ $labels.name }}."
          runbook: docs/alerts.md#sextontwoleaders

      - alert: SextonLeaderFlapping
        # A rolling update of three replicas takes up to three changes.
        expr: |
          max by (namespace, job) (max_over_time(sexton_lease_transitions{namespace="sexton",job="sexton"}[5m]))
          - max by (namespace, job) (max_over_time(sexton_lease_transitions{namespace="sexton",job="sexton"}[5m] offset 30m)) > 6
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The leader changed more than six times in half an hour."
          runbook: docs/alerts.md#sextonleaderflapping

      - alert: SextonJobsNotLoaded
        expr: |
          max by (namespace, job) (max_over_time(sexton_jobs_loaded{namespace="sexton",job="sexton"}[5m])) == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "The leader cannot read its state or its jobs."
          runbook: docs/alerts.md#sextonjobsnotloaded

      - alert: SextonJobNotReady
        # A full or unreadable state, or a wait for approval, also makes a job not ready, but each has its own alert.
        expr: |
          min by (namespace, job, job_name) (min_over_time(sexton_job_ready{namespace="sexton",job="sexton"}[5m])) == 0
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_state_full{namespace="sexton",job="sexton"}[5m])) == 1
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_state_unreadable{namespace="sexton",job="sexton"}[5m])) == 1
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_approval_objects{namespace="sexton",job="sexton"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} is not ready."
          runbook: docs/alerts.md#sextonjobnotready

      - alert: SextonNeedsApproval
        # A job that waits also fails its runs and removes nothing, so the alerts for those leave it out.
        # The names can change at each look. As a label they would start `for` again, so the text queries them.
        expr: |
          max by (namespace, job, job_name, revision, command) (max_over_time(sexton_approval_info{namespace="sexton",job="sexton"}[5m]))
          * on (namespace, job, job_name) group_left ()
          (max by (namespace, job, job_name) (max_over_time(sexton_approval_objects{namespace="sexton",job="sexton"}[5m])) > 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'Job {{ $labels.job_name }} needs approval to act on {{ printf "%.0f" $value }} objects.'
          description: >-
            Revision {{ $labels.revision }} would act on {{ printf "%.0f" $value }} objects
            {{- $info := printf "sexton_approval_info{namespace=%q,job=%q,job_name=%q,revision=%q}" $labels.namespace $labels.job $labels.job_name $labels.revision }}
            {{- with printf "%s or last_over_time(%s[5m])" $info $info | query }}, such as {{ . | first | label "examples" }}{{ end }}.
            If that is intended, run: {{ $labels.command }}
          runbook: docs/alerts.md#sextonneedsapproval

      - alert: SextonStateFull
        expr: |
          max by (namespace, job, job_name) (max_over_time(sexton_state_full{namespace="sexton",job="sexton"}[5m])) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} has no room left in the stored state."
          runbook: docs/alerts.md#sextonstatefull

      - alert: SextonStateUnreadable
        expr: |
          max by (namespace, job, job_name) (max_over_time(sexton_state_unreadable{namespace="sexton",job="sexton"}[5m])) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} does not run, because its stored state cannot be read."
          runbook: docs/alerts.md#sextonstateunreadable

      - alert: SextonBacklogStale
        # A long sweep that is working off an old backlog is healthy. Objects that wait for room in
        # the state count as backlog, but SextonStateFull reports them.
        expr: |
          max by (namespace, job, job_name) (max_over_time(sexton_backlog_oldest_seconds{namespace="sexton",job="sexton"}[5m])) > 3600
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_approval_objects{namespace="sexton",job="sexton"}[5m])) > 0
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_state_full{namespace="sexton",job="sexton"}[5m])) == 1
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_dry_run{namespace="sexton",job="sexton"}[5m])) == 1
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_active{namespace="sexton",job="sexton"}[5m])) == 0
          unless (
            min by (namespace, job, job_name) (min_over_time(sexton_sweep_running{namespace="sexton",job="sexton"}[5m])) == 1
            and sum by (namespace, job, job_name) (increase(sexton_actions_total{namespace="sexton",job="sexton",outcome="success"}[5m])) > 0
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} has objects that have been due for over an hour."
          runbook: docs/alerts.md#sextonbacklogstale

      - alert: SextonNoRecentSuccess
        # A sweep may outlast its slots, as long as it advances and none has failed lately.
        expr: |
          time() - (max by (namespace, job, job_name) (max_over_time(sexton_success_deadline_timestamp_seconds{namespace="sexton",job="sexton"}[5m])) > 0) > 300
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_approval_objects{namespace="sexton",job="sexton"}[5m])) > 0
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_active{namespace="sexton",job="sexton"}[5m])) == 0
          unless (
            min by (namespace, job, job_name) (min_over_time(sexton_sweep_running{namespace="sexton",job="sexton"}[5m])) == 1
            and (
              sum by (namespace, job, job_name) (increase(sexton_objects_scanned_total{namespace="sexton",job="sexton"}[5m])) > 0
              or sum by (namespace, job, job_name) (increase(sexton_actions_total{namespace="sexton",job="sexton",outcome="success"}[5m])) > 0
            )
            unless sum by (namespace, job, job_name) (increase(sexton_runs_total{namespace="sexton",job="sexton",outcome="error"}[1h])) > 0
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} has not succeeded for longer than its schedule allows."
          runbook: docs/alerts.md#sextonnorecentsuccess

      - alert: SextonActionsFailing
        expr: |
          (sum by (namespace, job, job_name) (increase(sexton_actions_total{namespace="sexton",job="sexton",outcome="error"}[30m])) >= 5)
          / sum by (namespace, job, job_name) (increase(sexton_actions_total{namespace="sexton",job="sexton",outcome=~"success|error"}[30m])) > 0.1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} fails in more than a tenth of its actions."
          runbook: docs/alerts.md#sextonactionsfailing

      - alert: SextonContainerFailed
        # One failure is enough, since a nightly container has no second try that day.
        expr: |
          sum by (namespace, job, job_name) (increase(sexton_containers_total{namespace="sexton",job="sexton",outcome="failed"}[30m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A container of job {{ $labels.job_name }} has failed."
          description: "To find its Job, run: kubectl get jobs --all-namespaces -l sexton.dev/job={{ $labels.job_name }}"
          runbook: docs/alerts.md#sextoncontainerfailed

      - alert: SextonObjectsInError
        expr: |
          max by (namespace, job, job_name, reason) (max_over_time(sexton_error_objects{namespace="sexton",job="sexton"}[5m])) > 0
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_active{namespace="sexton",job="sexton"}[5m])) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} has objects in error ({{ $labels.reason }})."
          runbook: docs/alerts.md#sextonobjectsinerror

      - alert: SextonObjectsHeldForUnknown
        expr: |
          max by (namespace, job, job_name, reason) (max_over_time(sexton_held_objects{namespace="sexton",job="sexton",reason=~"related-unknown|lookup-unknown"}[5m])) > 0
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_active{namespace="sexton",job="sexton"}[5m])) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} holds objects for something that it cannot find out ({{ $labels.reason }})."
          runbook: docs/alerts.md#sextonobjectsheldforunknown

      - alert: SextonContested
        # An object leaves the hold for a moment at each write, so a single scrape may show none.
        expr: |
          max by (namespace, job, job_name) (max_over_time(sexton_held_objects{namespace="sexton",job="sexton",reason="contested"}[5m])) > 0
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_active{namespace="sexton",job="sexton"}[5m])) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} keeps writing to objects that something else re-creates or reverts."
          runbook: docs/alerts.md#sextoncontested

      - alert: SextonTargetsOnlyGrow
        # Each peak is above the one before, and the day added a quarter and at least 1,000.
        expr: |
          max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[5m]))
          > max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[6h] offset 6h))
          and max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[6h] offset 6h))
          > max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[6h] offset 12h))
          and max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[6h] offset 12h))
          > max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[6h] offset 18h))
          and max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[5m]))
          > 1.25 * max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[6h] offset 18h))
          and max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[5m]))
          >= 1000 + max by (namespace, job, job_name) (max_over_time(sexton_target_objects{namespace="sexton",job="sexton"}[6h] offset 18h))
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_approval_objects{namespace="sexton",job="sexton"}[5m])) > 0
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_dry_run{namespace="sexton",job="sexton"}[5m])) == 1
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_active{namespace="sexton",job="sexton"}[5m])) == 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} has seen its objects only grow in number for a day."
          runbook: docs/alerts.md#sextontargetsonlygrow

      - alert: SextonCapReached
        expr: |
          max by (namespace, job, job_name) (max_over_time(sexton_cap_reached{namespace="sexton",job="sexton"}[5m])) == 1
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_active{namespace="sexton",job="sexton"}[5m])) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} is held back by its maxActions."
          runbook: docs/alerts.md#sextoncapreached

      - alert: SextonObjectsStuck
        expr: |
          max by (namespace, job, job_name, reason) (max_over_time(sexton_stuck_objects{namespace="sexton",job="sexton"}[5m])) > 0
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_dry_run{namespace="sexton",job="sexton"}[5m])) == 1
          unless on (namespace, job, job_name) max by (namespace, job, job_name) (max_over_time(sexton_job_active{namespace="sexton",job="sexton"}[5m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Job {{ $labels.job_name }} reports objects that need a person ({{ $labels.reason }})."
          runbook: docs/alerts.md#sextonobjectsstuck
