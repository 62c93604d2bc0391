"""Follows the remedy that each message about TLS settings, certificate files or YAML gives."""

import shutil
import ssl

import pytest

from harness import client_context, run, run_twostep
from harness.remedies import BASE, PASSPHRASE, Remedy, check, edit, follow, listener, shell, top

LOCK = f"-passout pass:{PASSPHRASE}"
PKCS12 = "openssl pkcs12 -export -in cert -inkey key -out made"
CERTTOOL = f"certtool --load-privkey key --password {PASSPHRASE} --outfile made"
CERTTOOL_PKCS12 = f"{CERTTOOL} --to-p12 --p12-name site --load-certificate cert"


def tls(lines):
    return f"{BASE}  {lines}\n"


def files(cert="cert", key="key", more=""):
    keys = ", ".join(filter(None, [f"cert: {cert}", key and f"key: {key}", more]))
    return BASE.replace("cert: cert, key: key", keys)


def locked(cert="cert", key="key"):
    return files(cert, key, "passphrase_file: pass")


def clients(ca):
    return tls(f"client_auth: {{ca: {ca}}}")


def backends(ca):
    return BASE.replace('8080"]', f'8080"], tls: {{ca: {ca}}}')


def reencrypted(make, cause="a scheme that BoringSSL lacks"):
    return Remedy(f"{cause}.* name the result as key", locked(key="made"), locked(key="made.p8"), make)


def unpacked(make, cause):
    return Remedy(f"{cause}.* in its place", locked("made", None), locked("made.pem", None), make)


def replaced(make, cause):
    message = f"{cause}.* reissued for a new key"
    return Remedy(message, files(key="made"), files(key="new.key"), make, "issue new.key > cert")


def decoded(place, make, contents):
    return Remedy(f"made seems to hold {contents} in Base64", place("made"), place("made.decoded"), make)


def extracted(place, make, cause):
    return Remedy(f"{cause}.* extract its certificates", place("made"), place("made.pem"), make)


def secret(damage, message, then="cp good made"):
    make = f'"$TWOSTEP" ticket-key good && ({damage}) > made'
    return Remedy(message, tls("tickets: {secret_file: made}"), make=make, then=then)


KEYS = {
    "scrypt": reencrypted(f"openssl pkcs8 -topk8 -in key -scrypt {LOCK} -out made"),
    "SHA-512 PRF": reencrypted(f"openssl pkcs8 -topk8 -in key -v2prf hmacWithSHA512 {LOCK} -out made"),
    "Camellia": reencrypted(f"openssl ec -in key -camellia128 {LOCK} -out made"),
    "DES": reencrypted(
        f"openssl pkcs8 -topk8 -provider default -provider legacy -in key -v1 PBE-MD5-DES {LOCK} -out made"
    ),
    "certtool PKCS#8": reencrypted(f"{CERTTOOL} --to-p8", "encryption parameters.* certtool"),
    "certtool PKCS#8 in DER": reencrypted(f"{CERTTOOL} --to-p8 --outder", "encryption parameters.* certtool"),
    "certtool PKCS#12": unpacked(CERTTOOL_PKCS12, "encryption parameters.* certtool"),
    "certtool PKCS#12 in DER": unpacked(f"{CERTTOOL_PKCS12} --outder", "encryption parameters.* certtool"),
    "PKCS#12 without a MAC": unpacked(f"{PKCS12} {LOCK} -nomac", "has no MAC"),
    "PKCS#12 with RC2 and no MAC": unpacked(
        f"{PKCS12} {LOCK} -nomac -legacy -certpbe PBE-SHA1-RC2-40", "has no MAC"
    ),
    "PKCS#12 with Camellia": unpacked(f"{PKCS12} {LOCK} -keypbe camellia-128-cbc", "scheme that BoringSSL"),
    "PKCS#12 cut short": Remedy(
        "is damaged, .*; copy it again",
        locked("made", None),
        make=f"{PKCS12} {LOCK} && cp made good && truncate -s 300 made",
        then="cp good made",
        runs_command=False,
    ),
    "multi-prime": replaced("openssl genrsa -primes 4 -out made 4096", "multi-prime"),
    "secp256k1": replaced("openssl ecparam -name secp256k1 -genkey -out made", "a curve other than"),
    "explicit curve": Remedy(
        "cert has explicit curve parameters.* reissued for the result",
        files(key="made"),
        files(key="made.named"),
        "openssl ec -in key -param_enc explicit -out made && issue made > cert",
        "issue made.named > cert",
    ),
    "no passphrase": Remedy(
        "put its passphrase in a file and name that as passphrase_file",
        files(key="made"),
        locked(key="made"),
        f"openssl pkcs8 -topk8 -in key {LOCK} -out made",
    ),
    "wrong passphrase": Remedy(
        "check the first line of passphrase_file",
        locked("made", None),
        make=f"{PKCS12} -passout pass:other",
        then="echo other > pass",
    ),
    "passphrase in UTF-16": Remedy(
        "pass is UTF-16 or binary; save it as UTF-8",
        locked("made", None),
        make=f"{PKCS12} {LOCK} && iconv -t UTF-16 pass > wide && cp wide pass",
        then="iconv -f UTF-16 -t UTF-8 wide > pass",
    ),
    "key cut short": Remedy(
        "private key in .* cut short; copy it again",
        files(key="made"),
        make="sed 3d key > made",
        then="cp key made",
    ),
    "no key": Remedy("no private key; name the private key's file as key", files(key=None), BASE),
    "another key": Remedy(
        "name the key that it was issued for",
        files(key="made"),
        BASE,
        "openssl genpkey -algorithm ED25519 -out made",
    ),
    "short key": Remedy(
        "RSA key of 1024 bits.* use at least 2048",
        make="openssl genrsa -out key 1024 && issue key > cert",
        then="openssl genrsa -out key 2048 && issue key > cert",
    ),
}

OCSP = (
    "serial=$(openssl x509 -in cert -noout -serial | cut -d= -f2) && "
    r"printf '{}\t491231235959Z\t{}\t%s\tx\t/CN=x\n' $serial > index && "
    "openssl ocsp -index index -CA ca -rsigner ca -rkey ca.key -issuer ca -cert cert "
    "-noverify -respout staple"
)
GOOD_STAPLE, REVOKED_STAPLE = OCSP.format("V", ""), OCSP.format("R", "200101000000Z")
INTERMEDIATE = "openssl req -x509 -config /dev/null -addext basicConstraints=CA:true -newkey ed25519 -nodes"
LEAF_ALONE = "sed -i '/^-----END/q' cert"

CERTIFICATES = {
    "Base64 certificate": decoded(files, "base64 -w0 cert > made", "a certificate"),
    "Base64 key": decoded(lambda key: files(key=key), "base64 key > made", "a private key"),
    "Base64 of both": decoded(
        lambda cert: files(cert, None), "(base64 cert; base64 key) > made", "a certificate and a private key"
    ),
    "Base64 twice": decoded(files, "base64 cert | base64 > made", "a certificate"),
    "Base64 from Windows": decoded(
        files, r"base64 cert | sed 's/$/\r/' | iconv -t UTF-16 > made", "a certificate"
    ),
    "Base64 PKCS#12": decoded(
        lambda cert: locked(cert, None),
        f"{PKCS12} {LOCK} && base64 made > text && mv text made",
        "a PKCS#12 file",
    ),
    "Base64 authority": decoded(clients, "base64 ca > made", "a certificate"),
    "PEM without its BEGIN and END": decoded(backends, "grep -v -e ----- ca > made", "a certificate"),
    "truststore for clients": extracted(
        clients, f"openssl pkcs12 -export -nokeys -in ca {LOCK} -out made", "has a passphrase"
    ),
    "truststore for backends": extracted(
        backends, f"openssl pkcs12 -export -nokeys -legacy -in ca {LOCK} -out made", "has a passphrase"
    ),
    "truststore without a MAC": extracted(
        clients, f"openssl pkcs12 -export -nokeys -nomac -certpbe NONE -in ca {LOCK} -out made", "no MAC"
    ),
    "request": Remedy(
        "name the certificate that was issued for it",
        files("made"),
        BASE,
        "openssl req -new -key key -subj /CN=a.test -out made",
    ),
    "key as certificate": Remedy("only a private key; name the certificate's file", files("key"), BASE),
    "text as certificate": Remedy("pass holds no certificate; name a PEM, DER", files("pass"), BASE),
    "PEM cut short": Remedy(
        "cut short; copy the file again", files("made"), make="head -3 cert > made", then="cp cert made"
    ),
    "DER cut short": Remedy(
        "made is damaged or cut short; copy it again",
        clients("made"),
        make="openssl x509 -in ca -outform DER -out der && head -c 99 der > made",
        then="cp der made",
    ),
    "damaged BEGIN": Remedy(
        "is skipped.* copy the file again", files("made"), make="sed 1d cert > made", then="cp cert made"
    ),
    "key usage": Remedy(
        "reissued with digitalSignature",
        make="issue key -addext keyUsage=keyAgreement > cert",
        then="issue key -addext keyUsage=digitalSignature > cert",
    ),
    "expired": Remedy("expired on .*; renew it", days=(-9, -1), then="issue key > cert"),
    "expiring": Remedy("expires soon, .*; renew it", days=(-9, 1), then="issue key > cert"),
    "no issuer": Remedy("append the issuer's certificate", make=LEAF_ALONE, then="cat ca >> cert"),
    "stranger": Remedy(
        "not part of the chain .*; remove it",
        make="cp cert good && openssl genpkey -algorithm ED25519 -out other && issue other >> cert",
        then="cp good cert",
    ),
    "gap in the chain": Remedy(
        "not part of the chain .* add the missing intermediate",
        make=f"{INTERMEDIATE} -subj /CN=upper -CA ca -CAkey ca.key -keyout upper.key -out upper && "
        f"{INTERMEDIATE} -subj /CN=lower -CA upper -CAkey upper.key -keyout lower.key -out lower && "
        "issue key -CA lower -CAkey lower.key > cert && cat upper >> cert",
        then="cat lower >> cert",
    ),
    "staple without an issuer": Remedy(
        "cannot be checked; append the issuer's certificate to .*cert",
        files(more="ocsp_file: staple"),
        make=f"{GOOD_STAPLE} && {LEAF_ALONE}",
        then="cat ca >> cert",
    ),
    "revoked": Remedy(
        "revoked; replace it",
        files(more="ocsp_file: staple"),
        make=REVOKED_STAPLE,
        then=f"issue key > cert && {GOOD_STAPLE}",
    ),
}

KEYTOOL = f"keytool -noprompt -storepass {PASSPHRASE} -keystore made"
JAVA = {
    **{
        f"{kind} truststore": extracted(clients, f"{KEYTOOL} -storetype {kind} -importcert -file ca", "made")
        for kind in ("PKCS12", "JKS", "JCEKS")
    },
    "keystore with two keys": unpacked(
        f"for n in a b; do {KEYTOOL} -genkeypair -keyalg EC -alias $n -dname CN=$n.test; done", "several keys"
    ),
    "JKS keystore": Remedy(
        "Java keystore.* name the result as cert, with a passphrase_file",
        files("made", None),
        locked("made.p12", None),
        f"{KEYTOOL} -storetype JKS -genkeypair -keyalg EC -keypass {PASSPHRASE} -dname CN=a.test",
    ),
}

OPENSSH = {
    "OpenSSH": Remedy(
        "OpenSSH's format; convert it",
        locked(key="made"),
        locked(key="made.p8"),
        "cp key made && chmod 600 made && ssh-keygen -p -N '' -f made && chmod 640 made",
    ),
    "OpenSSH Ed25519": replaced("ssh-keygen -t ed25519 -N '' -f made", "Ed25519 key in OpenSSH's format"),
}

TICKETS = {
    "not a secret": Remedy(
        "make one under a new name", tls("tickets: {secret_file: pass}"), tls("tickets: {secret_file: FILE}")
    ),
    "secret in Base64": secret("base64 good", "decode it once more", "base64 -d made > new && mv new made"),
    "unknown role": secret("sed s/current/other/ good", "must follow current, .*; copy it again"),
    "two secrets": secret("cat good; tail -1 good", "two current secrets; keep one", "sed -i 2d made"),
    "secret cut short": secret("head -c 50 good", "not 64 hex digits; copy it again"),
    "no secret": secret("head -1 good", "no current secret; copy it again"),
    "rotation": edit(tls, "tickets: {rotate: 1500ms}", "write whole seconds", "tickets: {rotate: 2s}"),
}


def ciphers(text):
    return tls(f"ciphers: {text}")


def exchanges(text):
    return tls(f"key_exchanges: {text}")


def hosts(text):
    return tls(f"hosts: {text}")


MIXED = "[ECDHE+AESGCM|ECDHE+CHACHA20]"
TLS13 = "[TLS_AES_128_GCM_SHA256|TLS_CHACHA20_POLY1305_SHA256]"
OVERRIDDEN = hosts("[{names: [a.test], client_auth: off}]").replace("app}]", "app, tls: {%s}}]")

POLICY = {
    "old version": edit(tls, "min_version: TLSv1.1", 'write ("1.2") or', r"min_version: \1"),
    "no version": edit(tls, "min_version:", 'write "1.2" or ("1.3")', r"min_version: \1"),
    "old versions": edit(tls, "min_version: TLSv1 TLSv1.2", "remove them", "min_version: TLSv1.2"),
    "unquoted group": edit(ciphers, MIXED, r'quotes, as in "\[A\|B\]"', f'"{MIXED}"'),
    "nested group": edit(ciphers, MIXED, r"nest a list: \[\[A, B\]\]", "[[ECDHE+AESGCM, ECDHE+CHACHA20]]"),
    "no suites": Remedy("list at least one suite, or remove the key", ciphers("[]"), BASE),
    "all suites removed": Remedy("add one, or remove the key", ciphers("DHE"), BASE),
    "open group": edit(ciphers, f'"{MIXED[:-1]}"', r"not closed; write a group as \[A", f'"{MIXED}"'),
    "unopened group": edit(ciphers, f'"{MIXED[1:]}"', r'has no "\["; write a group as', f'"{MIXED}"'),
    "bar alone": edit(ciphers, MIXED[1:-1], "outside brackets; .* with the quotes", f'"{MIXED}"'),
    "group in a group": edit(ciphers, f'"[{MIXED}]"', "cannot be nested; write one as", f'"{MIXED}"'),
    "operator in a group": edit(ciphers, f'"{MIXED[:-1]}|!CBC]"', "move it after", f'"{MIXED}:!CBC"'),
    "operator alone": edit(ciphers, f'"{MIXED}:!"', "join it to a name, as in (.*)", rf'"{MIXED}:\1"'),
    "unknown command": edit(ciphers, f'"{MIXED}:@SPEED"', "has an effect is (.*)", rf'"{MIXED}:\1"'),
    "misspelt suite": edit(
        ciphers, f'"{MIXED}:ECDHE-RSA-AES128-SHB"', r"did you mean (.*)\?", rf'"{MIXED}:\1"'
    ),
    "unknown suite": edit(ciphers, f'"{MIXED}:PROFILE=SYSTEM"', "an alias such as (.*)", rf'"{MIXED}:\1"'),
    "half a term": edit(ciphers, f'"{MIXED}:ECDHE+"', "write it like (.*)", rf'"{MIXED}:\1"'),
    "static RSA": edit(ciphers, f'"{MIXED}:HIGH"', r"add (\S+) to leave it out", rf'"{MIXED}:HIGH:\1"'),
    "no group": edit(ciphers, "ECDHE+AESGCM:ECDHE+CHACHA20", "equally preferred suites as", f'"{MIXED}"'),
    "TLS 1.2 suite for 1.3": edit(
        tls,
        "ciphers_tls13: ECDHE-ECDSA-AES128-GCM-SHA256",
        "move it to ciphers",
        f'ciphers: "{MIXED}:ECDHE-ECDSA-AES128-GCM-SHA256"',
    ),
    "TLS 1.3 suites alone": edit(
        tls, f'ciphers: "{TLS13}"', "write ciphers_tls13 and (.*)", f'ciphers_tls13: "{TLS13}"\n  \\1'
    ),
    "TLS 1.3 suite removed": edit(
        ciphers,
        f'"{MIXED}:!TLS_AES_256_GCM_SHA384"',
        "set ciphers_tls13",
        f'"{MIXED}"\n  ciphers_tls13: "{TLS13}"',
    ),
    "two TLS 1.3 lists": edit(
        ciphers,
        f'"{MIXED}:{TLS13}:TLS_AES_256_GCM_SHA384"\n  ciphers_tls13: "{TLS13}"',
        "remove them here",
        f'"{MIXED}"\n  ciphers_tls13: "{TLS13}"',
    ),
    "no key exchanges": edit(exchanges, "[]", r"is empty; write (\[.*\])", r"\1"),
    "only a separator": edit(exchanges, '":"', r"is empty; write (\[.*\])", r"\1"),
    "all key exchanges ignored": edit(exchanges, "X448", r"leaves no key exchange; write (\[.*\])", r"\1"),
    "unknown key exchange": edit(exchanges, "X25519:P-257", "choose from (.*)", r"[\1]"),
    "key exchange twice": edit(exchanges, "P-256:prime256v1", "listed twice; keep one", "P-256"),
    "address as a name": edit(hosts, "[{names: [127.0.0.1]}]", "write a host name", "[{names: [a.test]}]"),
    "name twice": edit(
        hosts, "[{names: [a.test]}, {names: [a.test]}]", "in one entry", "[{names: [a.test]}]"
    ),
    "no names": edit(hosts, "[{names: []}]", "list the host names", "[{names: [a.test]}]"),
    "names missing": edit(hosts, "[{min_version: 1.3}]", "is missing; add (.*)", r"[{min_version: 1.3, \1}]"),
    "name as an entry": edit(tls, "hosts: a.test", "write it like (.*)", r"\1"),
    "inherited hosts": Remedy(
        r"add (hosts: \[\]) here",
        OVERRIDDEN % "client_auth: {ca: ca}",
        OVERRIDDEN % r"client_auth: {ca: ca}, \1",
    ),
    "ca missing": Remedy(
        "is missing; add (.*)", tls("client_auth:"), tls(r"client_auth: {\1}"), then="cp ca clients.pem"
    ),
    "file as an entry": Remedy(
        "write it like certificates: (.*)",
        BASE.replace("[{cert: cert, key: key}]", "cert"),
        BASE.replace("[{cert: cert, key: key}]", r"\1"),
        then="cp cert fullchain.pem && cp key privkey.pem",
    ),
    "record size": edit(tls, "record_size: 20000", r"stepped or 1 to (\d+) bytes", r"record_size: \1"),
    "no steps": edit(tls, "record_steps: {sizes: []}", "write (.*)", r"record_steps: {sizes: \1}"),
    "shrinking steps": edit(
        tls, "record_steps: {sizes: [9, 5]}", "smallest first", "record_steps: {sizes: [5, 9]}"
    ),
}


VALUES = {
    "list for a value": edit(top, "workers: [1]", "remove the brackets", "workers: 1"),
    "map for a value": edit(top, "pid_file: {a}", "put the value in quotes", 'pid_file: "{a}"'),
    "empty value": edit(top, "workers:", "write one, or remove it", ""),
    "value for a list": edit(top, "trusted_proxies: 10.0.0.0/8", "takes a list; write (.*)", r"\1"),
    "words for a list": edit(top, "trusted_proxies: 10.0.0.0/8 ::1;", "takes a list; write (.*)", r"\1"),
    "map for a list": edit(hosts, "\n    names: [a.test]", "with a dash", "\n    - names: [a.test]"),
    "value for named entries": edit(
        listener,
        "routes: [{upstream: app, request_headers: {set: A:b}}]",
        "with a space after the colon",
        "routes: [{upstream: app, request_headers: {set: {A: b}}}]",
    ),
    "list for named entries": edit(
        listener,
        "routes: [{upstream: app, request_headers: {set: [A: b]}}]",
        "write key: value, without a dash",
        "routes: [{upstream: app, request_headers: {set: {A: b}}}]",
    ),
    "value for a map": edit(tls, "client_auth: ca", r"pairs with (\w+),", r"client_auth: {\1: ca}"),
    "misspelt key": edit(top, "worker: 1", r"did you mean (.*)\?", r"\1: 1"),
    "unknown key": edit(tls, "ssl_protocols: 1.3", r"the keys here are .*(min_version)", r"\1: 1.3"),
    "no space": edit(top, "log: {level:debug}", r"write (\S+) with a space", r"log: {\1 debug}"),
    "key without effect": Remedy("has no effect .*; remove it", listener("https_port: 443"), BASE),
    "unknown word": edit(
        tls, "client_auth: {ca: ca, mode: on}", r"write (\w+) or", r"client_auth: {ca: ca, mode: \1}"
    ),
    "flag": edit(
        listener,
        "routes: [{upstream: app, path_prefix: /a, strip_prefix: 1}]",
        r"write (\w+) or false",
        r"routes: [{upstream: app, path_prefix: /a, strip_prefix: \1}]",
    ),
    "count": edit(tls, "certificate_cache: 0", r"from 1 to (\d+)", r"certificate_cache: \1"),
    "size": edit(top, "limits: {header_bytes: big}", r"as in (\S+)", r"limits: {header_bytes: \1}"),
    "size out of range": edit(
        top, "limits: {header_bytes: 1}", r"write (\d+) to", r"limits: {header_bytes: \1}"
    ),
    "duration": edit(top, "timeouts: {idle: 10}", r"as in (\w+)", r"timeouts: {idle: \1}"),
    "duration out of range": edit(
        tls, "tickets: {rotate: 9d}", r"write \w+ to (\w+)", r"tickets: {rotate: \1}"
    ),
    "missing file": Remedy("create it or correct the path", clients("made"), then="cp ca made"),
    "closed folder": Remedy(
        "give this user access to its folders",
        clients("made/ca"),
        make="mkdir made && cp ca made && chmod 0 made",
        then="chmod 700 made",
    ),
    "closed directory": Remedy(
        "cannot enter the folder .*; give this user access to it",
        tls("certificate_directory: made"),
        make="mkdir -m 0 made",
        then="chmod 700 made",
    ),
    "file for a folder": edit(tls, "certificate_directory: ca", "name a folder", "certificate_directory: ."),
    "folder for a file": edit(clients, ".", "is a folder; name a file", "ca"),
    "folder for an output": edit(top, "pid_file: .", "is a folder; name a file", "pid_file: pid"),
    "no folder for an output": Remedy("create that folder", top("pid_file: made/pid"), then="mkdir made"),
}

ALIASES = "x-0: &a0 [a, a]\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(20))

YAML = {
    "tab": edit(top, "log:\n\tlevel: info", "indent with spaces", "log:\n  level: info"),
    "indentation": edit(
        top,
        "log:\n    level: info\n  format: text",
        "check the indentation",
        "log:\n  level: info\n  format: text",
    ),
    "second document": edit(top, "workers: 1\n---", "remove the --- line", "workers: 1"),
    "fence": Remedy("Markdown fence, not YAML; remove the line", top("```yaml"), BASE),
    "syntax in a value": edit(ciphers, f"{MIXED}:ECDHE", "put it in quotes: (.*)", r"\1"),
    "syntax in an item": edit(hosts, "[{names: [*.a.test]}]", "put it in quotes: (.*)", r"[{names: [\1]}]"),
    "tag": edit(
        ciphers, f'["{MIXED}", !aNULL ]', "as a tag; put the value in quotes", f'["{MIXED}", "!aNULL"]'
    ),
    "unknown anchor": edit(top, "workers: *n", "mark a value with &name", "x-n: &n 1\nworkers: *n"),
    "alias in its anchor": edit(top, "x-a: &a [*a]", "move it out", "x-a: &a []\nx-b: *a"),
    "merge": edit(top, "log: {<<: 1}", r"write (<<: \*name) or", "x-a: &name {level: info}\nlog: {\\1}"),
    "duplicate key": edit(top, "workers: 1\nworkers: 2", "keep one of them", "workers: 2"),
    "open brace": edit(top, "log: {level: info", "add the missing }", "log: {level: info}"),
    "open bracket": edit(top, "x-a: [a", "add the missing ]", "x-a: [a]"),
    "unmatched bracket": edit(top, "x-a: [a}", "brackets and braces match", "x-a: [a]"),
    "open quote": edit(tls, 'min_version: "1.3', "add the closing quote", 'min_version: "1.3"'),
    "backslash": edit(top, r'pid_file: "a\pid"', "use single quotes", r"pid_file: 'a\\pid'"),
    "curly quotes": edit(top, "pid_file: \u201ca\u201d", "type straight ones", 'pid_file: "a"'),
    "odd space in a value": edit(top, "pid_file: a\u00a0b", "type a plain one", "pid_file: a b"),
    "odd space after a key": edit(top, "workers:\u00a01", "line 1 .*; type a plain one", "workers: 1"),
    "control character": edit(top, r'pid_file: "a\0"', "control character; remove it", 'pid_file: "a"'),
    "carriage returns": Remedy("with LF or CRLF", BASE.replace("\n", "\r"), BASE.replace("\n", "\r\n")),
    "Latin-1": Remedy(
        "not UTF-8; save the file as", top("pid_file: é").encode("latin-1"), top("pid_file: é")
    ),
    "UTF-16": Remedy("not text: .*; save the file as UTF-8", BASE.encode("utf-16-le"), BASE),
    "nesting": edit(top, "x-a: " + "[" * 40 + "]" * 40, "look for an unclosed bracket", "x-a: []"),
    "aliases": edit(top, ALIASES, "make it smaller", ALIASES.partition("x-9")[0]),
    "long brackets": edit(
        top, "x-a: [" + '"a:",' * 250_001 + "]", "write long lists with dashes", "x-a:" + '\n- "a:"' * 250_001
    ),
}

REMEDIES = KEYS | CERTIFICATES | TICKETS | POLICY | VALUES | YAML


@pytest.mark.parametrize("name", REMEDIES)
def test_check_passes_once_its_remedy_is_followed(tmp_path, ca, name):
    follow(REMEDIES[name], tmp_path, ca)


@pytest.mark.skipif(not shutil.which("keytool"), reason="keytool comes with Java")
@pytest.mark.parametrize("name", JAVA)
def test_the_remedies_for_files_from_keytool(tmp_path, ca, name):
    follow(JAVA[name], tmp_path, ca)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen comes with OpenSSH")
@pytest.mark.parametrize("name", OPENSSH)
def test_the_remedies_for_files_from_ssh_keygen(tmp_path, ca, name):
    follow(OPENSSH[name], tmp_path, ca)


def test_a_key_exchange_that_boringssl_lacks_can_be_left_out(tmp_path, ca):
    if "lacks X25519MLKEM768" not in check(tmp_path, exchanges("[X25519MLKEM768]")).stderr:
        pytest.skip("this BoringSSL has every key exchange")
    follow(edit(exchanges, "X25519MLKEM768:X25519", "leave it out", "X25519"), tmp_path, ca)


def test_a_site_in_the_directory_is_told_to_append_its_key(twostep, tmp_path, ca):
    site = ca.issue("a.test")
    shutil.copy(site.cert, tmp_path / "a.test.pem")
    proxy = twostep({"tls": {"certificate_directory": tmp_path}})
    with pytest.raises(ssl.SSLCertVerificationError):
        proxy.connect(sni="a.test")
    proxy.wait_for_log("no private key; append the private key to it")
    with (tmp_path / "a.test.pem").open("ab") as file:
        file.write(site.key.read_bytes())
    proxy.reload()
    assert proxy.connect(sni="a.test").tls.getpeercert()["subjectAltName"] == (("DNS", "a.test"),)


def test_an_encrypted_site_in_the_directory_is_sent_to_the_list(twostep, tmp_path, ca):
    site, path = ca.issue("a.test"), tmp_path / "a.test.pem"
    path.write_text(
        site.cert.read_text() + run("openssl", "pkcs8", "-topk8", "-in", site.key, *LOCK.split()).stdout
    )
    proxy = twostep({"tls": {"certificate_directory": tmp_path}})
    with pytest.raises(ssl.SSLCertVerificationError):
        proxy.connect(sni="a.test")
    proxy.wait_for_log("list it under certificates, with a passphrase_file")
    (tmp_path / "pass").write_text(PASSPHRASE)
    listed = [ca.default.config, {"cert": path, "passphrase_file": tmp_path / "pass"}]
    proxy.reload({"tls": {"certificate_directory": tmp_path, "certificates": listed}})
    assert proxy.connect(sni="a.test").tls.getpeercert()["subjectAltName"] == (("DNS", "a.test"),)


def test_a_balancer_is_served_once_it_is_listed(twostep):
    header, debug = b"PROXY UNKNOWN\r\n", {"log": {"level": "debug"}}
    proxy = twostep(debug)
    with pytest.raises((ConnectionError, ssl.SSLError)):
        proxy.connect(preface=header)
    proxy.wait_for_log("list it in proxy_protocol.from")
    proxy.reload({"listeners": [{"upstream": "app", "proxy_protocol": {"from": ["127.0.0.1"]}}]})
    assert proxy.connect(preface=header).tls.version()


def test_a_client_is_served_once_there_is_a_certificate_of_another_kind(twostep, ca):
    proxy = twostep({"log": {"level": "debug"}})
    client = ("openssl", "s_client", "-connect", f"127.0.0.1:{proxy.port}", "-sigalgs", "rsa_pss_rsae_sha256")
    assert run(*client, check=False).returncode != 0
    proxy.wait_for_log("add an RSA certificate")
    proxy.reload({"tls": {"certificates": [ca.default.config, ca.issue(key_type="rsa").config]}})
    assert "peer signature type: rsa" in run(*client).stdout.lower()


CAPTURES = {
    "is not hex; give TLS records or QUIC datagrams, raw or as hex": ("base64 hello", "cat hello"),
    "it is empty; give TLS records or QUIC datagrams, raw or as hex": ("true", "od -An -v -tx1 hello"),
    "make it again with -v": ("od -Ax -tx1 hello", "od -Ax -tx1 -v hello"),
    "copy it again, whole": ("basenc --base16 hello | head -c 51", "basenc --base16 hello"),
    "save it as UTF-8": ("basenc --base16 hello | iconv -t UTF-16", "basenc --base16 hello"),
    "capture all of the hello's records": ("head -c 99 hello", "cat hello"),
}


@pytest.mark.parametrize("message", CAPTURES)
def test_explain_reads_a_capture_once_its_remedy_is_followed(twostep, tmp_path, message):
    outgoing = ssl.MemoryBIO()
    # A long name makes lines of a dump repeat.
    client = client_context(None).wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname="a" * 60 + ".test")
    with pytest.raises(ssl.SSLWantReadError):
        client.do_handshake()
    (tmp_path / "hello").write_bytes(outgoing.read())
    explain = ("explain", "-c", twostep(start=False).config_path, tmp_path / "capture")
    wrong, right = CAPTURES[message]
    shell(f"{wrong} > capture", tmp_path)
    assert message in run_twostep(*explain).stderr
    shell(f"{right} > capture", tmp_path)
    assert run_twostep(*explain).returncode == 0
