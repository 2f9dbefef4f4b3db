"""The k8s preset, on the test snap."""

from tests.testbed import k8s

PRESET = 'k8s'
ADMIN = '/etc/kubernetes/admin.conf'
ON_A_WORKER = 'snap k8sd services node'
ON_A_CONTROL_PLANE = f'{ON_A_WORKER} api features pods'
# The API server may outlast its time to stop, and is then killed.
DOWN = '(is not running|has failed)'


def test_a_new_control_plane_is_ready_on_every_watch(control_plane):
    control_plane.expect('waiting', 'in no cluster')
    control_plane.expect_watches('snap k8sd', ready=False)
    k8s.install(control_plane.machine)
    k8s.bootstrap(control_plane.machine)
    control_plane.expect('active', 'control plane')
    control_plane.expect_watches(ON_A_CONTROL_PLANE)
    control_plane.expect_no_false_alarm()


def test_a_pending_pod_shows_until_it_has_gone(control_plane):
    control_plane.create_pod(ADMIN, 'kube-system', 'stuck', finalizers=['example.test/hold'])
    control_plane.expect('waiting', 'pods stuck')
    control_plane.expect_kicker('waiting', '^pods: .*stuck')
    # A terminating pod still counts for the charm, so its end must be a change.
    control_plane.kubectl(ADMIN, 'delete pod -n kube-system stuck --wait=false')
    control_plane.sh('kicker kick --wait')
    control_plane.expect_watches(ON_A_CONTROL_PLANE, ready=False)
    assert control_plane.status() == ('waiting', 'pods stuck')
    release = """patch pod -n kube-system stuck -p '{"metadata": {"finalizers": null}}'"""
    control_plane.kubectl(ADMIN, release)
    control_plane.expect('active', 'control plane')
    control_plane.expect_kicker('active')


def test_a_pod_shows_in_a_namespace_that_is_made_later(control_plane):
    control_plane.kubectl(ADMIN, 'create namespace metallb-system')
    control_plane.kubectl(ADMIN, 'wait --for=create -n metallb-system serviceaccount/default')
    control_plane.create_pod(ADMIN, 'metallb-system', 'speaker')
    control_plane.expect('waiting', 'pods speaker')
    control_plane.expect_kicker('waiting', '^pods: .*speaker')
    control_plane.kubectl(ADMIN, 'delete pod -n metallb-system speaker')
    control_plane.expect('active', 'control plane')


def test_a_failed_feature_shows_both_ways(control_plane):
    control_plane.expect_watches(ON_A_CONTROL_PLANE)
    with k8s.failing_feature(control_plane.machine, 'metrics-server'):
        control_plane.expect('blocked', 'feature metrics-server')
        control_plane.expect_kicker('waiting', '^features: .*metrics-server')
    control_plane.expect('active', 'control plane')


def test_a_restart_of_the_daemon_leaves_the_watches_alone(control_plane):
    before = control_plane.definitions()
    # With snapd frozen, the new daemon cannot learn the snap's version.
    control_plane.sh('systemctl kill --signal=STOP snapd; systemctl restart "kicker-*"')
    try:
        control_plane.expect_reading('preset/version', 'unknown')
        control_plane.sh('kicker kick --wait')
    finally:
        control_plane.sh('systemctl kill --signal=CONT snapd')
    control_plane.expect_watches(ON_A_CONTROL_PLANE)
    assert control_plane.definitions() == before


def test_the_api_server_shows_both_ways(control_plane):
    control_plane.sh('snap stop k8s.kube-apiserver')
    control_plane.expect('waiting', 'no answer')
    control_plane.expect_reading('api', 'not-ready')  # `workload` alone would have kicked too.
    control_plane.expect_kicker('blocked', f'^snap.k8s.kube-apiserver.service {DOWN}')
    control_plane.sh('snap start k8s.kube-apiserver')
    control_plane.expect('active', 'control plane')
    control_plane.expect_watches(ON_A_CONTROL_PLANE)
    control_plane.expect_kicker('active')


def test_a_new_worker_is_ready_on_every_watch(control_plane, worker):
    k8s.install(worker.machine)
    k8s.join(worker.machine, k8s.join_token(control_plane.machine, worker.sh('hostname')))
    worker.expect('active', 'worker')
    worker.expect_watches(ON_A_WORKER)
    worker.expect_no_false_alarm()


def test_a_worker_needs_its_own_services_even_if_they_are_disabled(worker):
    worker.sh('snap stop --disable k8s.kube-proxy k8s.k8s-apiserver-proxy')
    worker.expect('waiting', 'no answer')
    worker.expect_reading('services', 'not-ready', 'k8s-apiserver-proxy, kube-proxy are not')
    worker.expect_kicker('blocked', 'k8s-apiserver-proxy')
    worker.sh('snap start --enable k8s.kube-proxy k8s.k8s-apiserver-proxy')
    worker.expect('active', 'worker')


def test_removing_the_snap_ends_the_role_though_the_kubeconfigs_stay(worker):
    worker.sh('snap remove --purge k8s; test -e /etc/kubernetes/kubelet.conf')
    worker.expect('waiting', 'no answer')
    worker.expect_watches('snap k8sd', ready=False)
