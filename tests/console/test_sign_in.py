"""The console in Chromium, on a mesh with tokens, whose gateway restarts."""

from playwright.async_api import expect

from hermes_agent.client import AsyncClient
from hermes_agent.config import Config
from hermes_agent.gateway.service import Gateway
from tests.support.credentials import MESH, entry, token_of
from tests.support.mesh import mesh
from tests.support.ports import free_address


async def test_a_token_is_asked_for_and_outlasts_a_reload_and_an_outage(project, model, page, complaints):
    project.use_model(model)
    project.configure(auth={"mesh_token": MESH, "tokens": [entry("ana")]})
    model.always("Done.")
    address, config = free_address(), Config(project.path)
    async with mesh(project) as running, AsyncClient(running.services.address, token=token_of("ana")) as ana:
        async with Gateway(config, address, running.services.address):
            await page.goto(f"http://{address}")
            await page.get_by_label("Token").fill("wrong")
            await page.keyboard.press("Enter")
            await expect(page.get_by_role("alert")).to_contain_text("token")
            await page.get_by_label("Token").fill(token_of("ana"))
            await page.keyboard.press("Enter")
            await expect(page.get_by_text("No runs yet")).to_be_visible()
            await page.evaluate("sessionStorage.hermes = sessionStorage.hermes.replace('{', '{\"user\": \"bo\", ')")
            async with page.expect_request("**/v1/me*") as asked:
                await page.reload()
            assert (await asked.value).url.endswith("/v1/me")  # Beside a token, no user is sent.
            await expect(page.locator(".status")).to_have_text("Live")
        await expect(page.get_by_text("The connection is lost")).to_be_visible()
        await ana.run("Made in the outage.")
        async with Gateway(config, address, running.services.address):
            await expect(page.locator("tbody tr")).to_contain_text("Made in the outage.")
            await expect(page.locator(".status")).to_have_text("Live")
            await page.get_by_role("button", name="Sign out").click()
            await expect(page.get_by_label("Token")).to_be_visible()
            assert token_of("ana") not in await page.evaluate("JSON.stringify([sessionStorage, localStorage])")
            await page.close()
    complaints[:] = [text for text in complaints if not text.startswith("Failed to load resource")]
