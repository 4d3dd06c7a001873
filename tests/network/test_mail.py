"""One outbox for every mail client."""

SUITE = """
    import asyncio, os, smtplib, socket, ssl, subprocess, sys
    from email.message import EmailMessage
    import aiosmtplib, django, hermetic, pytest, uvloop
    from django.conf import settings

    settings.configure(EMAIL_HOST="smtp.vendor.test", EMAIL_USE_TLS=True, EMAIL_PORT=587)

    def letter():
        message = EmailMessage()
        message["From"], message["To"] = "Shop <shop@a.test>", "Zoë <Buyer@b.test>"
        message["Bcc"], message["Subject"] = "audit@a.test", "Your réceipt"
        message.set_content("Thänks\\n.\\n")
        message.add_alternative("<p>Thanks</p>", subtype="html")
        message.add_attachment(b"\\xff\\0", "application", "pdf", filename="r.pdf")
        return message

    def by_smtplib(host, port):
        context = ssl.create_default_context()
        with smtplib.SMTP_SSL(host, port, context=context) if port == 465 else smtplib.SMTP(host, port) as client:
            if port == 587:
                client.starttls(context=context)
            client.login("user", "hunter2")
            client.send_message(letter())

    def by_aiosmtplib(run):
        async def send(host, port):
            tls = {"use_tls": port == 465, "start_tls": port == 587}
            await aiosmtplib.send(letter(), hostname=host, port=port, username="u", password="p", **tls)
        return lambda *place: run(send(*place))

    @pytest.mark.parametrize("send", [by_smtplib, by_aiosmtplib(asyncio.run), by_aiosmtplib(uvloop.run)])
    @pytest.mark.parametrize("place", [
        ("smtp.vendor.test", 25), ("smtp.vendor.test", 587), ("198.51.100.7", 465), ("localhost", 587),
        ("127.0.0.1", 1025),
    ])
    def test_smtp(mail, caplog, send, place):
        caplog.set_level(0, "mail.log")
        send(*place)
        [sent] = mail.outbox
        assert (sent.sender, sent.to, sent.bcc) == ("shop@a.test", ["Buyer@b.test"], ["audit@a.test"])
        assert (sent.subject, sent.text, sent.html) == ("Your réceipt", "Thänks\\n.\\n", "<p>Thanks</p>\\n")
        assert [(a.filename, a.content_type, a.content) for a in sent.attachments] == [
            ("r.pdf", "application/pdf", b"\\xff\\0")
        ]
        assert mail.last_to("buyer@b.test") is sent
        assert not [record for record in caplog.records if record.name == "mail.log"]

    @pytest.mark.parametrize("backend", ["smtp", "locmem", "console", "dummy"])
    def test_django(mail, backend):
        from django.core import mail as theirs

        def send(subject):
            connection = theirs.get_connection(f"django.core.mail.backends.{backend}.EmailBackend")
            return theirs.send_mail(subject, "text", "a@a.test", ["b@b.test"], connection=connection)

        mail.fail_once()
        with pytest.raises(smtplib.SMTPDataError, match="451"):
            send("lost")
        assert send("first") == send("second") == 1
        assert [sent.subject for sent in mail.outbox] == ["first", "second"]
        assert mail.last_to("b@b.test").subject == "second"
        with pytest.raises(hermetic.HermeticError, match="X_TEST_MAIL_MISSING.*some went to b@b.test"):
            mail.last_to("c@c.test")
        mail.fail_once()

    def test_a_child(mail):
        script = "import smtplib; smtplib.SMTP('smtp.vendor.test').sendmail('a@a.test', 'b@b.test', 'Subject: Hi')"
        subprocess.run([sys.executable, "-c", script], check=True)
        assert mail.last_to("b@b.test").subject == "Hi"

    @pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
    def test_a_fork(mail):
        from django.core import mail as theirs

        connection = theirs.get_connection("django.core.mail.backends.locmem.EmailBackend")
        if not (child := os.fork()):
            try:
                theirs.send_mail("Hi", "text", "a@a.test", ["b@b.test"], connection=connection)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert mail.last_to("b@b.test").subject == "Hi"

    def test_a_server_of_the_tests_own(mail):
        from aiosmtpd.controller import Controller
        from aiosmtpd.handlers import Sink

        (server := Controller(Sink(), "127.0.0.1", 2525)).start()
        with smtplib.SMTP("localhost", 2525) as client:
            client.send_message(letter())
        server.stop()
        assert mail.outbox == []
"""


def test_every_client_reaches_the_outbox(project):
    project.write("test_it.py", SUITE)
    project.pytest("-Wignore::ResourceWarning").expect(passed=22)
    assert project.arrivals == []
