import pytest

from kicker import HTTP, Reading
from kicker._probes.http.redirects import origin
from tests.unit.probes.feed import NEVER
from tests.unit.probes.servers import ok, redirect, reply


@pytest.fixture
def follow(start):
    def follow(url, **options):
        return start(HTTP(url, follow_redirects=True, period=NEVER, **options)).until()

    return follow


def moves(**locations):
    """Redirect each of these paths, and answer any other."""

    def handler(request):
        location = locations.get(request.target.strip('/'))
        return redirect(location) if location else reply({'at': request.target})

    return handler


@pytest.mark.parametrize('status', [301, 302, 303, 307, 308])
def test_a_redirect_is_followed_only_when_asked(start, serve, follow, status):
    server = serve(lambda request: reply() if request.target == '/b' else redirect('/b', status))
    assert follow(server.url) == Reading('ready', f'{server.url} answers')
    start(HTTP(server.url)).until('not-ready', f'answered {status}')


@pytest.mark.parametrize(
    ('location', 'target'),
    [('c', '/a/c'), ('../c?x=1#y', '/c?x=1'), ('?x', '/a/b?x'), ('/é b%2F', '/%C3%A9%20b%2F')],
)
def test_a_location_may_be_relative(serve, follow, location, target):
    server = serve(moves(**{'a/b': location}))
    assert follow(f'{server.url}/a/b', fields=['at']).data == {'at': target}


def test_the_last_answer_decides(serve, follow):
    server = serve(lambda request: redirect('/b') if request.target == '/' else reply(status=503))
    assert follow(server.url) == Reading('not-ready', f'{server.url} answered 503')
    assert follow(server.url, status=302).ready


def test_five_redirects_are_followed_and_no_more(serve, follow):
    server = serve(moves(a='b', b='c', c='d', d='e', e='f', f='g', loop='loop'))
    assert follow(f'{server.url}/b').ready
    for url in (f'{server.url}/a', f'{server.url}/loop'):
        assert follow(url) == Reading('not-ready', f'{url} redirects more than 5 times')


@pytest.mark.parametrize(
    'location', ['file:///absent', 'ftp://127.0.0.1/', 'http://[', 'http://127.0.0.1:x', 'https:']
)
def test_only_http_is_followed(serve, follow, location):
    server = serve(lambda request: redirect(location))
    reason = f'{server.url} redirects to no HTTP or HTTPS URL'
    assert follow(server.url) == Reading('not-ready', reason)


def test_a_redirect_without_a_location_is_final(serve, follow):
    assert follow(serve(lambda request: reply(status=302)).url).reason.endswith('answered 302')


@pytest.mark.parametrize('in_url', [True, False])
def test_credentials_stop_at_the_first_other_origin(serve, follow, in_url):
    home, other = serve(None), serve(None)
    home.handler = moves(a=f'{home.url}/b', b=f'http://you:pw@{other.address}/c')
    other.handler = moves(c=f'{home.url}/d')
    url = f'http://{"me:hush@" * in_url}{home.address}/a'
    login = {} if in_url else {'username': 'me', 'password': 'hush'}
    assert follow(url, headers={'X-Key': 'hush'}, **login).ready
    sent = {
        request.target: [name for name in ('Authorization', 'X-Key') if name in request.headers]
        for request in home.requests + other.requests
    }
    both = ['Authorization', 'X-Key']
    assert sent == {'/a': both, '/b': both, '/c': [], '/d': []}


def test_the_certificate_and_server_name_stay_with_their_origin(serve, follow, ca):
    other = serve(ok, tls=ca.server())
    home = serve(moves(a='b', b=other.url), tls=ca.server('db.test', clients=ca))
    cert, key = ca.client('me')
    options = {'ca': ca.pem, 'cert': cert, 'key': key, 'server_name': 'db.test'}
    assert follow(f'{home.url}/a', **options).ready
    other.tls = ca.server(clients=ca)
    assert not follow(f'{home.url}/a', **options).ready
    assert len(other.requests) == 1


def test_a_redirect_to_https_is_verified(serve, follow, ca, other_ca):
    home = serve(moves(a=serve(ok, tls=ca.server()).url))
    assert follow(f'{home.url}/a', ca=ca.pem).ready
    assert follow(f'{home.url}/a', ca=other_ca.pem).reason.startswith('cannot trust')


def test_the_unix_socket_stays_with_its_origin(serve, follow, sockets):
    other = serve(ok)
    home = serve(moves(a='http://localhost/b', b=f'{other.url}/c'), path=sockets / 's')
    assert follow('http://localhost/a', socket=sockets / 's').ready
    assert [request.target for request in home.requests] == ['/a', '/b']
    assert [request.target for request in other.requests] == ['/c']


def test_a_reason_shows_only_the_origin_of_a_redirect(serve, follow, closed):
    server = serve(lambda request: redirect(f'http://me:hush@{closed}/hush?id=hush'))
    reason = f'cannot reach {server.url} (redirected to http://{closed}): connection refused'
    assert follow(server.url) == Reading('not-ready', reason)


def test_an_origin_is_a_scheme_a_host_and_a_port():
    assert origin('HTTP://me@É.test/a') == origin('http://xn--9ca.test:80/b')
    urls = ['http://h', 'https://h:80', 'http://h:81', 'http://a.h']
    assert len(set(map(origin, urls))) == len(urls)
