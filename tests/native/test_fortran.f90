! What examples/newton.f90 leaves of the Fortran module.
module watchers
  use, intrinsic :: iso_fortran_env, only: real64
  implicit none
  integer :: latest_epoch = 0, questions = 0
  real(real64) :: latest_rate = 0

contains

  logical function after_three(epoch, error, rate)
    integer, intent(in) :: epoch
    real(real64), intent(in) :: error, rate
    latest_epoch = epoch
    latest_rate = rate
    after_three = epoch == 3 .and. error > 0
  end function

  logical function at_once()
    questions = questions + 1
    at_once = .true.
  end function

end module

program test_fortran
  use, intrinsic :: iso_fortran_env, only: int8, real32, real64
  use watchers
  use widrow
  implicit none
  real(real32), target :: x(2, 4) = reshape([0, 0, 0, 1, 1, 0, 1, 1], [2, 4])
  real(real32) :: either(4) = [0, 1, 1, 1], y(4), slopes(2, 4), parameters(9), transposed(4, 2)
  real(real64), target :: weights(2, 1) = reshape([1, -2], [2, 1])
  real(real64), target :: qubo(2, 2) = reshape([1, 0, 2, -4], [2, 2])
  integer(int8), target :: bits(2, 4)
  real(real64) :: sums(4), epochs
  real(real32) :: values(4), again(2, 4)
  real(real64) :: stored(6) = [1, -1, 1, 1, -1, -1], cues(6, 2), states(6, 2), energy, energies(4)
  logical :: known(6, 2)
  type(widrow_model) :: model, copy
  type(widrow_results) :: results

  call expect(model%create('{"model": "Oracle"}') == WIDROW_INVALID_ARGUMENT, "an unknown kind")
  call expect(index(widrow_last_error(), '"Oracle"') > 0, "the message")
  call must(model%create('{"model": "MLP", "hidden": [2], "random_state": 1}'))
  call expect(model%predict(x, y) == WIDROW_NOT_FITTED, "an unfitted model")
  call must(model%partial_fit(x, either))
  call must(model%partial_fit(x(:, 2), either(2), epochs=2))
  call must(model%report(results))
  call must(results%copy("epochs", epochs))
  call expect(nint(epochs) == 3, "the count of epochs")
  call must(model%set_options('{"learning_rate": 2}'))
  call must(model%partial_fit(x, either, WIDROW_UNTIL_DONE))
  call must(model%clone(copy))
  call must(copy%predict(x, y))
  call expect(all(abs(y - either) < 0.1), "learning OR")
  call must(copy%jacobian(x, slopes))
  call expect(all(slopes(:, 1) > 0), "the slopes of OR")
  call must(copy%value_and_jacobian(x, values, again))
  call expect(all(values == y) .and. all(again == slopes), "both from one call")
  call must(copy%value_and_jacobian(x(:, 3), values(1), again(:, 1)))
  call expect(values(1) == y(3) .and. all(again(:, 1) == slopes(:, 3)), "both for one row")
  call expect(copy%value_and_jacobian(x, values, again(:, 1:3)) == WIDROW_INVALID_ARGUMENT, "short")
  call expect(index(widrow_last_error(), "d must be") > 0, "the message about d")

  call must(model%set_epoch_callback(after_three))
  call must(model%fit(x, either))
  call expect(latest_epoch == 3 .and. latest_rate == 2, "the epoch callback")
  call must(model%set_epoch_callback())
  call must(model%set_stop_callback(at_once))
  call expect(model%partial_fit(x, either, huge(0)) == WIDROW_INTERRUPTED, "the stop callback")
  call expect(latest_epoch == 3 .and. questions == 1, "who was asked")
  call must(model%set_stop_callback())

  parameters = 0
  call must(copy%set_array("parameters", parameters))
  call must(copy%save("test_fortran.safetensors"))
  call must(model%load("test_fortran.safetensors"))
  call must(model%predict(x, y))
  call expect(all(y == 0.5), "setting and saving")
  call expect(model%predict(x, y(1:3)) == WIDROW_INVALID_ARGUMENT, "a short result")
  transposed = 0
  call expect(model%fit(x, transposed) == WIDROW_INVALID_ARGUMENT, "transposed targets")

  bits = int(x, int8)
  call must(model%create('{"model": "Perceptron"}'))
  call must(model%assign([widrow_named("weights", weights)]))
  call must(model%call("decision_function", results, [widrow_named("X", bits)]))
  call must(results%copy("result", sums))
  call expect(all(sums == [0, -2, 1, -1]), "a call by name")
  call expect(model%call("predict", results, [widrow_named("X", x(:, 1:4:2))]) /= 0, "gaps")

  ! The second cue is nearer to the pattern's negative, but in its known units it is the pattern.
  call must(model%create('{"model": "Hopfield", "random_state": 1}'))
  call must(model%fit(stored))
  cues(:, 1) = [-stored(1), stored(2:)]
  cues(:, 2) = [stored(:2), -stored(3:)]
  call must(model%recall(cues, states))
  call expect(all(states(:, 1) == stored) .and. all(states(:, 2) == -stored), "recalling")
  known(:, 1) = [.false., .true., .true., .true., .true., .true.]
  known(:, 2) = [.true., .true., .false., .false., .false., .false.]
  call must(model%recall(cues, states, known))
  call expect(all(states == spread(stored, 2, 2)), "recalling from known units")
  call expect(model%recall(cues, states(:, 1)) == WIDROW_INVALID_ARGUMENT, "short states")
  call expect(model%recall(cues, states, known(:, 1)) == WIDROW_INVALID_ARGUMENT, "a short mask")

  ! The QUBO x1 - 4 x2 + 2 x1 x2 is least at (0, 1).
  call must(model%create('{"model": "BoltzmannMachine"}'))
  call must(model%assign([widrow_named("Q", qubo)]))
  call must(model%call("solve", results, json='{"max_rounds": 5}'))
  call must(results%copy("state", sums(1:2)))
  call expect(all(sums(1:2) == [0, 1]), "solving")
  call must(model%solve(bits(:, 1), energy, '{"max_rounds": 5}'))
  call expect(all(bits(:, 1) == [0, 1]) .and. energy == -4, "solving, typed")
  call must(model%anneal(bits, energies, '{"random_state": 1}'))
  call expect(all(energies == bits(1, :) - 4*bits(2, :) + 2*bits(1, :)*bits(2, :)), "annealing")
  call expect(minval(energies) == -4, "the least energy")
  call expect(model%anneal(bits, energies(1:3)) == WIDROW_INVALID_ARGUMENT, "short energies")
  call must(model%call("sample", results, &
    json='{"n_samples": 40, "temperature": 3, "update": "cluster", "random_state": 1}'))
  call must(results%copy("ess", sums(1:2)))
  call expect(all(sums(1:2) == [28.358810001782082_real64, 55.30770447713965_real64]), &
    "Python's bits from cluster updates")
  call must(model%call("log_partition", results))
  call must(results%copy("value", sums(1:1)))
  call expect(abs(sums(1) - log(sum(exp([0, -1, 4, 1]*1.0_real64)))) < 1e-12, "ln Z")
  call results%free()
  call model%free()
  call copy%free()

contains

  subroutine expect(holds, subject)
    logical, intent(in) :: holds
    character(*), intent(in) :: subject
    if (.not. holds) error stop subject
  end subroutine

  subroutine must(status)
    integer, intent(in) :: status
    if (status /= WIDROW_OK) error stop widrow_last_error()
  end subroutine

end program
