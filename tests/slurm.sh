#!/usr/bin/env bash
# Run a command beside a real single-node Slurm, then stop it: tests/slurm.sh COMMAND...
# Needs root, and Debian's slurm-wlm, munge and iproute2. Namespaces keep the daemons on their
# own loopback, and leave the machine's /etc/slurm as it is.
set -euo pipefail

if [[ -z "${AVDD_SLURM_STATE:-}" ]]; then
    AVDD_SLURM_STATE=$(mktemp -d /tmp/avdd-slurm.XXXXXX) exec unshare --net --mount "$0" "$@"
fi
state=$AVDD_SLURM_STATE
chmod 755 "$state"
mkdir "$state"/{etc,controller,node}

daemons=()
stop() {
    timeout 10 scancel --user "$(id -un)" || true
    kill "${daemons[@]}" || true
    wait
    rm -rf "$state"
}
trap stop EXIT

ip link set lo up
ip addr add 127.0.0.2/8 dev lo # without a second address, glibc resolves no IPv4 at all

host=$(hostname -s)
cat >"$state/etc/slurm.conf" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$state/munge.socket
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
AccountingStorageType=accounting_storage/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000
PartitionName=voices Nodes=ALL Default=YES State=UP
CONF
# Snakemake's job-step plugin drops SLURM_CONF, so the file must be in its usual place.
mount --bind "$state/etc" /etc/slurm

(umask 077 && head -c 128 /dev/urandom >"$state/munge.key")
munged --foreground --force --socket "$state/munge.socket" --key-file "$state/munge.key" \
    --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" >"$state/munge.log" 2>&1 &
daemons+=($!)
for _ in {1..50}; do [[ -S "$state/munge.socket" ]] || sleep 0.1; done
for daemon in slurmctld slurmd; do
    "$daemon" -D >"$state/$daemon.log" 2>&1 &
    daemons+=($!)
done
idle() { [[ "$(sinfo --noheader --format %T 2>/dev/null)" == idle ]]; }
for _ in {1..60}; do idle || sleep 0.5; done
idle || { tail "$state"/*.log >&2 && exit 1; }

timeout --foreground -k 10 900 "$@"
