package io.github.lualock.internal.wire;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class FaultTest {
    @Test
    void aServerThatRepeatsALoginDoesNotPutThePasswordInAMessage() {
        assertThat(Fault.reply("ERR unknown command 'HELLO', with args beginning with: '3' 'AUTH' 'app' 'secret'"))
                .hasMessage("ERR unknown command 'HELLO'");
    }

    @Test
    void aRequestThatWasDroppedDoesNotShowThatAServerCanBeReached() {
        assertThat(Fault.never("dropped").isReply()).isFalse();
        assertThat(Fault.notSent(new IllegalStateException("refused")).isReply()).isFalse();
        assertThat(Fault.notSent(Fault.reply("LOADING Redis is loading")).isReply()).isTrue();
    }
}
