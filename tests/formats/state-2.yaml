# A state of format 2, as Sexton wrote it, and the uids of the objects that it has records of. Never edit this file.
uids:
  spawner-in-log: d9e97d52-ecdf-4882-add2-bb848b97cccd
  spawner-in-shard: 56a3c9fb-2a25-4cba-944b-6f29746b28bf
  spawner-left: 1bf5474f-6bc3-4e83-9d67-24eafbb8b242
  timed-in-log: 41f6306d-0b97-4444-a173-dd0649900cad
  timed-in-shard: 2be8964f-ef13-4e10-a3e4-9818f1776bf5
  timed-stopped: e958a3b6-30d4-4296-837c-5e7b690893a7
configMaps:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sexton-state
      labels: {app.kubernetes.io/name: 'sexton', sexton.dev/keep: 'true'}
    data:
      format: '2'
      job.capped: '{"answeredTrigger":null,"isStopped":false,"readiness":["Active",""],"summary":{"activeSince":"2027-01-02T14:48:49.284092069Z","backlog":{"objects":0,"since":null},"lastRun":null,"lastSuccess":"2027-01-02T14:48:49.439483709Z","nextRun":null,"tally":{}}}'
      job.daily: '{"answeredTrigger":"2027-01-02T14:48:50.290710583Z de7dc810","isStopped":false,"readiness":["Active",""],"summary":{"activeSince":"2027-01-02T14:48:49.284517425Z","backlog":{"objects":0,"since":null},"lastRun":{"failure":null,"finished":"2027-01-02T14:48:50.315792581Z","started":"2027-01-02T14:48:50.302652556Z"},"lastSuccess":"2027-01-02T14:48:50.315792581Z","nextRun":"2027-01-03T00:00:00Z","tally":{}}}'
      job.paused: '{"answeredTrigger":null,"isStopped":false,"readiness":["Paused","paused until `sexton resume`"],"summary":{"activeSince":null,"backlog":{"objects":0,"since":null},"lastRun":null,"lastSuccess":"2027-01-02T14:48:49.439683593Z","nextRun":null,"tally":{}}}'
      job.spawner: '{"answeredTrigger":null,"isStopped":false,"readiness":["Active",""],"summary":{"activeSince":"2027-01-02T14:48:49.286446035Z","backlog":{"objects":0,"since":null},"lastRun":null,"lastSuccess":"2027-01-02T14:48:49.434707278Z","nextRun":null,"tally":{"act":{"":0},"skip":{"":0,"unchanged":2}}}}'
      job.timed: '{"answeredTrigger":null,"isStopped":false,"readiness":["Active",""],"summary":{"activeSince":"2027-01-02T14:48:49.286663342Z","backlog":{"objects":0,"since":null},"lastRun":null,"lastSuccess":"2027-01-02T14:48:49.440974239Z","nextRun":null,"tally":{"wait":{"":2}}}}'
      pause.paused: '2027-01-02T14:48:50.189126640Z'
      trigger.daily: '2027-01-02T14:48:50.290710583Z de7dc810'
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sexton-state-0
      labels: {app.kubernetes.io/name: 'sexton', sexton.dev/keep: 'true'}
    data:
      job.spawner: '{"sent":"BadxwEjA7IXGo+xQa/c="}'
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sexton-state-10
      labels: {app.kubernetes.io/name: 'sexton', sexton.dev/keep: 'true'}
    data:
      job.spawner: '{"sent":"oPxhyfvJtKbzze7YODY="}'
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sexton-state-11
      labels: {app.kubernetes.io/name: 'sexton', sexton.dev/keep: 'true'}
    data:
      job.timed: '{"timers":{"fc94c5b0":"sYhjykwD2M1rOQ5S"}}'
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sexton-state-3
      labels: {app.kubernetes.io/name: 'sexton', sexton.dev/keep: 'true'}
    data:
      job.daily: '{"progress":{"lastSlot":"2027-01-02T14:48:49.284534036Z"}}'
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sexton-state-8
      labels: {app.kubernetes.io/name: 'sexton', sexton.dev/keep: 'true'}
    data:
      job.capped: '{"progress":{"caps":{"once":{"1839600000":1}}}}'
      job.timed: '{"progress":{"watchedAt":"2027-01-02T14:48:49.440956215Z"}}'
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sexton-state-9
      labels: {app.kubernetes.io/name: 'sexton', sexton.dev/keep: 'true'}
    data:
      job.timed: '{"timers":{"fc94c5b0":"l0QdKJNr8HBrOQ5S"}}'
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sexton-state-log
      labels: {app.kubernetes.io/name: 'sexton', sexton.dev/keep: 'true'}
    data:
      job.daily: '{"progress":{"answeredTrigger":"2027-01-02T14:48:50.290710583Z de7dc810","capRenewedAt":"2027-01-02T14:48:50.302652556Z","lastSlot":"2027-01-02T14:48:49.284534036Z"}}'
      job.spawner: '{"left":"oPxhyfvJtKZrOQ5T","sent":"oPxhyfvJtKbzze7YODbAcYpzZ7qZCzSQcMTNRg=="}'
      job.timed: '{"forgotten":"l0QdKJNr8HA=","progress":{"watchedAt":"2027-01-02T14:48:50.154210134Z"},"timers":{"fc94c5b0":"ut5gdQt5pydrOQ5T"}}'
      limitUsedUntil: '2027-01-02T14:48:51.456420653Z'
      savedAt: '2027-01-02T14:48:51.456420653Z'
